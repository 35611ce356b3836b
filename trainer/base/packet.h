// Bytes on their way to another process: numbers and counted arrays, each starting on a multiple of 8.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

#include "trainer/base/error.h"

namespace pt {

class Packet {
 public:
  std::string_view view() const { return {memory_.get(), size_}; }
  // Whoever holds this may go on reading the bytes that are there now.
  std::shared_ptr<const char[]> Share() const { return memory_; }

  // Keeps the memory, unless it is shared.
  void Clear() {
    size_ = 0;
    if (memory_.use_count() > 1) *this = {};
  }

  // Room for more bytes, with any contents. Earlier views no longer hold.
  char* Extend(size_t bytes) {
    if (size_ + bytes > capacity_) {
      capacity_ = std::max(size_ + bytes, 2 * capacity_);
      std::shared_ptr<char[]> larger(new char[capacity_]);
      std::copy_n(memory_.get(), size_, larger.get());
      memory_ = std::move(larger);
    }
    return memory_.get() + std::exchange(size_, size_ + bytes);
  }

  template <typename T>
  void Put(T number) {
    static_assert(sizeof(T) == 8);
    std::memcpy(Extend(8), &number, 8);
  }

  // An array for the caller to fill before anything else is put.
  template <typename T>
  std::span<T> PutRoom(size_t count) {
    Put(count);
    const size_t bytes = count * sizeof(T);
    char* room = Extend(Padded(bytes));
    std::fill(room + bytes, room + Padded(bytes), 0);
    return {reinterpret_cast<T*>(room), count};
  }

  template <typename Range>
  void PutArray(const Range& items) {
    std::copy(items.begin(), items.end(), PutRoom<std::ranges::range_value_t<Range>>(items.size()).begin());
  }

  static size_t Padded(size_t bytes) { return (bytes + 7) / 8 * 8; }

 private:
  std::shared_ptr<char[]> memory_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

class MalformedPacket : public Error {
 public:
  explicit MalformedPacket(std::string_view what) : Error("a message is malformed: {}.", what) {}
};

// Takes things from a packet's bytes in the order that they were put. Throws MalformedPacket.
class PacketReader {
 public:
  explicit PacketReader(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
  T Take() {
    static_assert(sizeof(T) == 8);
    if (rest_.size() < 8) throw MalformedPacket("it ends early");
    T number;
    std::memcpy(&number, rest_.data(), 8);
    rest_.remove_prefix(8);
    return number;
  }

  template <typename T>
  std::span<const T> TakeArray() {
    const auto count = Take<size_t>();
    if (count > rest_.size() / 8 * 8 / sizeof(T)) throw MalformedPacket("an array is longer than the message");
    const std::span items(reinterpret_cast<const T*>(rest_.data()), count);
    rest_.remove_prefix(Packet::Padded(items.size_bytes()));
    return items;
  }

  std::string_view TakeText() {
    const std::span<const char> text = TakeArray<char>();
    return {text.data(), text.size()};
  }

  void RequireEnd() const {
    if (!rest_.empty()) throw MalformedPacket("it has bytes left over");
  }

 private:
  std::string_view rest_;
};

}  // namespace pt
