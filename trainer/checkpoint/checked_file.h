#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "trainer/base/files.h"
#include "trainer/checkpoint/manifest.h"

namespace pt {

// A mapped file of a model directory. Each block is compared with its checksum when it is first needed, so a reader
// pays only for what it reads. Any number of threads may use it, and every failure is a DamagedModel that names it.
class CheckedFile {
 public:
  // `checksums` must outlive it. They may lie in another file, `holder`, which is then checked as they are used.
  CheckedFile(std::filesystem::path path, std::uint64_t size, std::span<const std::uint64_t> checksums,
              const CheckedFile* holder);

  const std::filesystem::path& path() const { return path_; }
  // Not to be relied on until they are checked.
  std::string_view bytes() const { return file_.bytes(); }

  // Checks the items, which lie in bytes(), and returns them.
  template <typename T>
  const T* Check(const T* items, size_t count = 1) const {
    const size_t start = reinterpret_cast<const char*>(items) - bytes().data();
    const size_t first = start / kChecksumBlock;
    const size_t end = ChecksumBlocks(start + count * sizeof(T));
    if (end != first + 1 || !checked_[first].load(std::memory_order_relaxed)) CheckBlocks(first, end);
    return items;
  }
  std::string_view CheckAll() const { return {Check(bytes().data(), bytes().size()), bytes().size()}; }

  // From now on the file is read from disk in huge pages, in which rows are found sooner.
  void ExpectMuchUse() const;
  // Gives back the memory behind the items. They are read again if they are used.
  void Release(const void* items, size_t bytes) const;

  // A write would change blocks that have been checked. Deleting or replacing the file does not, and is allowed.
  void ThrowIfWrittenTo() const;

 private:
  void CheckBlocks(size_t first, size_t end) const;
  void CheckRun(size_t first, size_t end) const;

  std::filesystem::path path_;
  MappedFile file_;
  std::span<const std::uint64_t> checksums_;
  const CheckedFile* holder_;
  mutable std::vector<std::atomic<bool>> checked_;
  std::uint64_t inode_ = 0;
  std::int64_t written_ = 0;
};

// Touching a mapped file past a new end kills the process without a word. After this it exits with a message.
void ExitIfFilesAreCutShort();

}  // namespace pt
