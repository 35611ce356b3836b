#include "trainer/compute/arena.h"

#include <algorithm>

namespace pt {

constexpr size_t kAlignment = 64;

void* Arena::Allocate(size_t bytes) {
  constexpr size_t kSmallestBlock = size_t{256} << 10;
  // Of about that size, so that each thread gets the rows that it had before.
  const auto fits = [&](std::span<char> room) { return bytes <= room.size() && bytes > room.size() / 4 * 3; };
  if (const auto found = std::find_if(recycled_.rbegin(), recycled_.rend(), fits); found != recycled_.rend()) {
    void* memory = found->data();
    recycled_.erase(std::next(found).base());
    return memory;
  }
  bytes = (SteadySize(bytes) / kAlignment + 1) * kAlignment;
  if (used_in_block_ + bytes > capacity_) AddBlock(std::max({bytes, used_in_step_ / 2, kSmallestBlock}));
  void* memory = static_cast<char*>(blocks_.back()) + used_in_block_;
  used_in_block_ += bytes;
  used_in_step_ += bytes;
  return memory;
}

// Lists make a matrix a little longer or shorter in each step. If that moved all the later ones, each thread would
// write to lines that another core has in its cache.
size_t Arena::SteadySize(size_t bytes) {
  if (given_ == sizes_.size()) sizes_.push_back(bytes);
  size_t& size = sizes_[given_++];
  if (bytes > size || bytes < size / 3 * 2) size = bytes + bytes / 8;
  return size;
}

void Arena::Recycle(void* memory, size_t bytes) {
  constexpr size_t kMostKept = 8;
  if (reinterpret_cast<std::uintptr_t>(memory) % kAlignment != 0) return;
  if (recycled_.size() == kMostKept) recycled_.erase(recycled_.begin());
  recycled_.emplace_back(static_cast<char*>(memory), bytes);
}

void Arena::Reset() {
  recycled_.clear();
  if (blocks_.size() > 1) {
    Release();
    AddBlock(used_in_step_ + used_in_step_ / 4);
  }
  given_ = used_in_block_ = used_in_step_ = 0;
}

void Arena::AddBlock(size_t bytes) {
  blocks_.push_back(device_.Allocate(bytes));
  capacity_ = bytes;
  used_in_block_ = 0;
}

void Arena::Release() {
  for (void* block : blocks_) device_.Free(block);
  blocks_.clear();
  capacity_ = 0;
}

}  // namespace pt
