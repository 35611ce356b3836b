#include "trainer/base/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "trainer/base/error.h"

namespace pt {
namespace {

constexpr size_t kSmallPage = size_t{4} << 10;
constexpr size_t kHugePage = Pages::kHugePage;

size_t RoundUpTo(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

// Huge pages survive a move only between addresses that are aligned to them.
char* MapAligned(size_t bytes, size_t alignment) {
  void* mapping = mmap(nullptr, bytes + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw Error("out of memory: could not allocate {} MB.", bytes >> 20);
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const size_t lead = RoundUpTo(address, alignment) - address;
  char* start = static_cast<char*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(start + bytes, alignment - lead);
  return start;
}

}  // namespace

Pages::~Pages() {
  if (data_ != nullptr) munmap(data_, size_);
}

void Pages::Populate(size_t bytes) { madvise(data_, bytes, MADV_POPULATE_WRITE); }

void Pages::Discard(size_t bytes) { madvise(data_, bytes, MADV_DONTNEED); }

void Pages::Reserve(size_t bytes) {
  if (bytes <= size_) return;
  bytes = std::max(bytes, size_ + size_ / 2);
  const size_t page = bytes >= kHugePage / 2 ? kHugePage : kSmallPage;
  bytes = RoundUpTo(bytes, page);
  char* start = MapAligned(bytes, page);
  if (data_ != nullptr && mremap(data_, size_, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED) {
    munmap(start, bytes);
    throw Error("out of memory: could not grow to {} MB.", bytes >> 20);
  }
  if (page == kHugePage) madvise(start, bytes, MADV_HUGEPAGE);
  data_ = start;
  size_ = bytes;
}

}  // namespace pt
