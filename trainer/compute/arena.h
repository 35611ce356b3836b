#pragma once

#include <vector>

#include "trainer/compute/device.h"

namespace pt {

// Memory that lasts for one step. Once it has seen its largest step it allocates nothing.
class Arena {
 public:
  explicit Arena(Device& device) : device_(device) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { Release(); }

  // Never null, even for no bytes.
  void* Allocate(size_t bytes);
  // Those bytes, which it gave out, may be given out again. They are likely to be in a cache, where fresh ones are not.
  void Recycle(void* memory, size_t bytes);
  void Reset();
  // Since the last Reset.
  size_t used() const { return used_in_step_; }

 private:
  size_t SteadySize(size_t bytes);
  void AddBlock(size_t bytes);
  void Release();

  Device& device_;
  std::vector<void*> blocks_;
  std::vector<std::span<char>> recycled_;
  // What was set aside for each allocation of a step, and how many this step has had.
  std::vector<size_t> sizes_;
  size_t given_ = 0;
  size_t capacity_ = 0;
  size_t used_in_block_ = 0;
  size_t used_in_step_ = 0;
};

}  // namespace pt
