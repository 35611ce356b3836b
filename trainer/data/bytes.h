#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>

namespace pt {

// A growing run of bytes. The parsers load whole words and vectors, so they take only "padded" text: a view of one of
// these, which may be read for kPadding bytes past its end.
class Bytes {
 public:
  static constexpr size_t kPadding = 32;

  Bytes() = default;
  explicit Bytes(std::string_view text) { Append(text); }

  char* data() { return data_.get(); }
  const char* data() const { return data_.get(); }
  size_t size() const { return size_; }
  std::string_view view() const { return {data_.get(), size_}; }

  // The end, with room for `count` more bytes. Resize keeps those that were written.
  char* Room(size_t count) {
    if (size_ + count + kPadding > capacity_) Grow(size_ + count + kPadding);
    return data_.get() + size_;
  }
  void Resize(size_t size) { size_ = size; }
  char* Extend(size_t count) {
    char* end = Room(count);
    size_ += count;
    return end;
  }
  // Not std::ranges::copy, which in libstdc++ 12 goes byte by byte.
  void Append(std::string_view text) { std::copy(text.begin(), text.end(), Extend(text.size())); }
  void Clear() { size_ = 0; }
  void DropFront(size_t count) {
    std::copy(data() + count, data() + size_, data());
    size_ -= count;
  }

 private:
  __attribute__((noinline)) void Grow(size_t needed) {
    capacity_ = std::max(needed, 2 * capacity_);
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    std::copy_n(data_.get(), size_, larger.get());
    data_ = std::move(larger);
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

template <typename T>
T LoadUnaligned(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

// Returns the byte after the value.
template <typename T>
char* StoreUnaligned(char* to, T value) {
  std::memcpy(to, &value, sizeof(T));
  return to + sizeof(T);
}

}  // namespace pt
