#include "trainer/base/files.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "trainer/base/error.h"
#include "trainer/base/hash.h"
#include "trainer/base/pages.h"

namespace pt {
namespace {

namespace fs = std::filesystem;

constexpr size_t kWriteBlock = size_t{1} << 20;

[[noreturn]] void ThrowFileError(std::string_view verb, const fs::path& path, int code = errno) {
  throw Error("cannot {} {}: {}.", verb, path.string(), std::generic_category().message(code));
}

int OpenDescriptor(const fs::path& path, int flags, std::string_view verb) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0) ThrowFileError(verb, path);
  return descriptor;
}

// On failure, errno says why.
bool WriteFully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

class LocalFile : public WritableFile {
 public:
  explicit LocalFile(fs::path path)
      : path_(std::move(path)), descriptor_(OpenDescriptor(path_, O_WRONLY | O_CREAT | O_TRUNC, "create")) {}
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile() override {
    if (descriptor_ >= 0) close(descriptor_);
  }

  // Whole blocks go straight to the disk. That saves a copy into fresh pages, leaves the final sync nothing to wait
  // for, and keeps the training data in the page cache. A file system without direct writes turns the flag down.
  void Write(std::string_view bytes) override {
    constexpr size_t kAlignment = 4096;
    const bool direct = bytes.size() == kWriteBlock && offset_ % kWriteBlock == 0 &&
                        reinterpret_cast<std::uintptr_t>(bytes.data()) % kAlignment == 0;
    if (direct != direct_) fcntl(descriptor_, F_SETFL, direct ? O_DIRECT : 0);
    direct_ = direct;
    if (!WriteFully(descriptor_, bytes)) ThrowFileError("write", path_);
    offset_ += bytes.size();
  }

  void Close() override {
    sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);  // Only a head start: Sync reports what fails.
    if (close(std::exchange(descriptor_, -1)) != 0) ThrowFileError("write", path_);
  }

 private:
  fs::path path_;
  int descriptor_;
  std::uint64_t offset_ = 0;
  bool direct_ = false;
};

class LocalFiles : public FileSystem {
 public:
  std::unique_ptr<WritableFile> Create(const fs::path& file) override { return std::make_unique<LocalFile>(file); }

  void MakeDirectory(const fs::path& directory) override {
    std::error_code error;
    fs::create_directories(directory, error);
    if (error) ThrowFileError("create", directory, error.value());
  }

  void Sync(const fs::path& path) override {
    const int descriptor = OpenDescriptor(path, O_RDONLY, "sync");
    const absl::Cleanup closer = [&] { close(descriptor); };
    if (fsync(descriptor) != 0) ThrowFileError("sync", path);
  }

  void Rename(const fs::path& from, const fs::path& to) override {
    if (rename(from.c_str(), to.c_str()) != 0) ThrowFileError("create", to);
  }

  void Remove(const fs::path& path) override {
    std::error_code error;
    fs::remove_all(path, error);
    if (error) ThrowFileError("remove", path, error.value());
  }
};

char* ThreadWriteBlock() {
  thread_local const Pages block(kWriteBlock);
  return block.as<char>();
}

}  // namespace

FileSystem& LocalFileSystem() {
  static LocalFiles files;
  return files;
}

void WriteWholeFile(const fs::path& file, std::string_view bytes) {
  LocalFile out(file);
  out.Write(bytes);
  out.Close();
}

void AddBlockChecksums(std::string_view bytes, std::vector<std::uint64_t>& checksums) {
  constexpr size_t kLine = 64;
  for (size_t at = 0; at < bytes.size(); at += kChecksumBlock) {
    const std::string_view block = bytes.substr(at, kChecksumBlock);
    // The hash looks too little ahead for a block that is not in the cache.
    for (size_t line = 0; line < block.size(); line += kLine) __builtin_prefetch(&block[line]);
    checksums.push_back(Hash(block));
  }
}

FileWriter::FileWriter(FileSystem& files, const fs::path& file)
    : file_(files.Create(file)), block_(ThreadWriteBlock()) {}

void FileWriter::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t taken = bytes.copy(block_ + filled_, kWriteBlock - filled_);
    bytes.remove_prefix(taken);
    filled_ += taken;
    if (filled_ == kWriteBlock) Flush();
  }
}

void FileWriter::AppendStrided(const void* first, size_t count, size_t bytes, size_t stride) {
  const char* from = static_cast<const char*>(first);
  if (bytes == stride || bytes == 0) return Append({from, count * bytes});
  while (count > 0) {
    const size_t whole = std::min(count - 1, (kWriteBlock - filled_ - 1) / bytes);
    char* to = block_ + filled_;
    const auto gather = [&](size_t width) {
      for (size_t i = 0; i < whole; ++i) std::memcpy(to + i * width, from + i * stride, width);
    };
    // A constant width turns the copy of a bias into one move.
    bytes == sizeof(float) ? gather(sizeof(float)) : gather(bytes);
    filled_ += whole * bytes;
    Append({from + whole * stride, bytes});
    count -= whole + 1;
    if (count > 0) from += (whole + 1) * stride;
  }
}

void FileWriter::Flush() {
  static_assert(kWriteBlock % kChecksumBlock == 0);
  AddBlockChecksums({block_, filled_}, digest_.checksums);
  file_->Write({block_, filled_});
  digest_.size += std::exchange(filled_, 0);
}

FileDigest FileWriter::Finish() {
  if (filled_ > 0) Flush();
  file_->Close();
  return std::move(digest_);
}

MappedFile::MappedFile(const fs::path& file) {
  const int descriptor = OpenDescriptor(file, O_RDONLY, "read");
  const absl::Cleanup closer = [&] { close(descriptor); };
  struct stat status {};
  if (fstat(descriptor, &status) != 0) ThrowFileError("read", file);
  size_ = status.st_size;
  if (size_ == 0) return;
  void* data = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) ThrowFileError("read", file);
  data_.reset(static_cast<char*>(data), [size = size_](char* start) { munmap(start, size); });
}

FileLock::FileLock(const fs::path& file)
    : descriptor_(OpenDescriptor(file, O_RDWR | O_CREAT, "create")), held_(flock(descriptor_, LOCK_EX | LOCK_NB) == 0) {
  if (held_ || errno == EWOULDBLOCK) return;
  const absl::Cleanup closer = [&] { close(descriptor_); };
  ThrowFileError("lock", file);
}

FileLock::~FileLock() { close(descriptor_); }

void WriteStandardOutput(std::string_view bytes) {
  if (WriteFully(STDOUT_FILENO, bytes)) return;
  if (errno == EPIPE) throw OutputClosed{};
  ThrowFileError("write", "standard output");
}

}  // namespace pt
