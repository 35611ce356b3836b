#include "trainer/checkpoint/checked_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include <algorithm>
#include <cerrno>

#include "trainer/base/parallel.h"

namespace pt {
namespace {

MappedFile MapSized(const std::filesystem::path& path, std::uint64_t size) {
  if (!is_regular_file(path)) throw DamagedModel("{} is missing.", path.string());
  MappedFile file(path);
  if (file.bytes().size() != size) {
    throw DamagedModel("{} is damaged: it has {} bytes, and was saved with {}.", path.string(), file.bytes().size(),
                       size);
  }
  return file;
}

// The inode and the time of the last write, or zeros if the file is gone.
std::pair<std::uint64_t, std::int64_t> WriteStamp(const std::filesystem::path& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return {status.st_ino, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

}  // namespace

CheckedFile::CheckedFile(std::filesystem::path path, std::uint64_t size, std::span<const std::uint64_t> checksums,
                         const CheckedFile* holder)
    : path_(std::move(path)),
      file_(MapSized(path_, size)),
      checksums_(checksums),
      holder_(holder),
      checked_(ChecksumBlocks(size)) {
  if (checksums.size() != checked_.size())
    throw DamagedModel("{} is damaged: it does not have as many blocks as checksums.", path_.string());
  std::tie(inode_, written_) = WriteStamp(path_);
}

void CheckedFile::ThrowIfWrittenTo() const {
  if (const auto [inode, written] = WriteStamp(path_); inode == inode_ && written != written_) {
    throw DamagedModel("{} was written to while in use. Put a new model in a new directory.", path_.string());
  }
}

void CheckedFile::ExpectMuchUse() const { madvise(const_cast<char*>(bytes().data()), bytes().size(), MADV_HUGEPAGE); }

void CheckedFile::Release(const void* items, size_t bytes) const {
  const size_t lead = (static_cast<const char*>(items) - file_.bytes().data()) % kChecksumBlock;
  madvise(const_cast<char*>(static_cast<const char*>(items)) - lead, lead + bytes, MADV_DONTNEED);
}

void CheckedFile::CheckBlocks(size_t first, size_t end) const {
  // Long enough for the disk to read in sequence.
  constexpr size_t kRun = (size_t{16} << 20) / kChecksumBlock;
  while (first < end && checked_[first].load(std::memory_order_relaxed)) ++first;
  ParallelFor(static_cast<Index>((end - first + kRun - 1) / kRun),
              [&](Index run) { CheckRun(first + run * kRun, std::min(end, first + (run + 1) * kRun)); });
}

void CheckedFile::CheckRun(size_t first, size_t end) const {
  const std::string_view run = bytes().substr(first * kChecksumBlock, (end - first) * kChecksumBlock);
  // This reports a page that cannot be read, where touching it would kill the process.
  if (madvise(const_cast<char*>(run.data()), run.size(), MADV_POPULATE_READ) != 0 && errno == EFAULT)
    throw DamagedModel("{} is damaged: part of it cannot be read.", path_.string());
  if (holder_ != nullptr) holder_->Check(&checksums_[first], end - first);
  std::vector<std::uint64_t> found;
  AddBlockChecksums(run, found);
  if (!std::ranges::equal(found, checksums_.subspan(first, end - first)))
    throw DamagedModel("{} is damaged: its checksum differs from the one saved.", path_.string());
  for (size_t block = first; block < end; ++block) checked_[block].store(true, std::memory_order_relaxed);
}

void ExitIfFilesAreCutShort() {
  struct sigaction action {};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int /*signal*/) {
    constexpr std::string_view kMessage =
        "a file of the model was written to while in use, or cannot be read. Put a new model in a new directory.\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    _exit(1);
  };
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace pt
