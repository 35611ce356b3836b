// Writing files so that they survive a crash, and mapping them back. Every failure is an Error that names the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "trainer/base/types.h"

namespace pt {

class WritableFile {
 public:
  virtual ~WritableFile() = default;
  virtual void Write(std::string_view bytes) = 0;
  virtual void Close() = 0;
};

// Every change that a save makes goes through one of these, so that tests can fill the disk or cut the power. Any
// number of threads may use it.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual std::unique_ptr<WritableFile> Create(const std::filesystem::path& file) = 0;
  virtual void MakeDirectory(const std::filesystem::path& directory) = 0;
  // Returns once a file's contents, or a directory's entries, are on the disk.
  virtual void Sync(const std::filesystem::path& path) = 0;
  virtual void Rename(const std::filesystem::path& from, const std::filesystem::path& to) = 0;
  // With all that it holds. It need not exist.
  virtual void Remove(const std::filesystem::path& path) = 0;
};

FileSystem& LocalFileSystem();

// Creates or replaces a local file, but does not sync it.
void WriteWholeFile(const std::filesystem::path& file, std::string_view bytes);

// A file has a checksum for each block of this size, so that a reader can check just what it reads.
inline constexpr size_t kChecksumBlock = size_t{16} << 10;

inline size_t ChecksumBlocks(size_t bytes) { return (bytes + kChecksumBlock - 1) / kChecksumBlock; }

// Appends Hash() of each block of `bytes`.
void AddBlockChecksums(std::string_view bytes, std::vector<std::uint64_t>& checksums);

struct FileDigest {
  std::uint64_t size = 0;
  std::vector<std::uint64_t> checksums;
};

// Gathers bytes into aligned blocks that fit the cache, and checksums each just before it is written. The block belongs
// to the thread, so a thread has one writer at a time.
class FileWriter {
 public:
  FileWriter(FileSystem& files, const std::filesystem::path& file);

  void Append(std::string_view bytes);
  // `count` pieces of `bytes` each, which start `stride` bytes apart.
  void AppendStrided(const void* first, size_t count, size_t bytes, size_t stride);
  // Closes the file, but does not sync it.
  FileDigest Finish();

 private:
  void Flush();

  std::unique_ptr<WritableFile> file_;
  char* block_;
  size_t filled_ = 0;
  FileDigest digest_;
};

// A whole file, read-only. Its pages are read as they are touched.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& file);

  std::string_view bytes() const { return {data_.get(), size_}; }

 private:
  std::shared_ptr<char> data_;
  size_t size_ = 0;
};

// Keeps other processes from taking the same lock while this lives. The system frees it however the process ends.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& file);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // False if another process has it.
  bool held() const { return held_; }

 private:
  int descriptor_;
  bool held_;
};

// Whoever was reading standard output has gone, as `head` does once it has enough.
struct OutputClosed {};

// Unbuffered. Throws OutputClosed, or Error for any other failure.
void WriteStandardOutput(std::string_view bytes);

}  // namespace pt
