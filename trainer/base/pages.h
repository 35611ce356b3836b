#pragma once

#include <cstddef>
#include <utility>

namespace pt {

// Zeroed memory straight from the system, on huge pages once it is large. Untouched pages cost nothing, and growing
// moves the mapping without copying it.
class Pages {
 public:
  static constexpr size_t kHugePage = size_t{2} << 20;

  Pages() = default;
  explicit Pages(size_t bytes) { Reserve(bytes); }
  Pages(Pages&& other) noexcept : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Pages& operator=(Pages&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Pages();

  // Makes room for at least `bytes`, keeping the contents. The address may change.
  void Reserve(size_t bytes);

  // Takes up the pages of the first `bytes` now. A fresh page that is read and then written faults twice, and the
  // second fault interrupts every other thread.
  void Populate(size_t bytes);

  // Gives the first `bytes`, a whole number of pages, back to the system. They read as zeros again.
  void Discard(size_t bytes);

  template <typename T>
  T* as() const {
    return static_cast<T*>(data_);
  }
  size_t size() const { return size_; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace pt
