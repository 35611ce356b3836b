// The saved index from a table's keys to its rows: a hash table of 32-bit slots with linear probing, two thirds full.
// A slot's low bits hold its row plus 1. The rest hold bits of the key's hash, so that few other keys are ever read.
#pragma once

#include <bit>
#include <limits>
#include <span>

#include "trainer/base/pages.h"
#include "trainer/base/random.h"

namespace pt {

class RowIndexLayout {
 public:
  // One process holds no more, so a larger table is saved without an index.
  static constexpr Index kMostRows = std::numeric_limits<std::int32_t>::max();

  // Nineteen keys in twenty lie within this many slots of their home.
  static constexpr Index kGlance = 6;

  explicit RowIndexLayout(Index rows)
      : slots_(rows + rows / 2 + 1), row_bits_(std::bit_ceil(static_cast<std::uint64_t>(rows) + 1) - 1) {}

  Index slots() const { return slots_; }
  Index Home(Key key) const { return static_cast<Index>(Below(Mix(key), slots_)); }
  Index After(Index place) const { return place + 1 == slots_ ? 0 : place + 1; }

  std::uint32_t Slot(Key key, Index row) const { return (Mix(key) & ~row_bits_) | (row + 1); }
  Index RowOf(std::uint32_t slot) const { return static_cast<Index>(slot & row_bits_) - 1; }

  // The row of one of kGlance slots that has the key's hash, or -1. It takes no branch.
  Index Guess(Key key, const std::uint32_t* slots) const {
    const auto hash = static_cast<std::uint32_t>(Mix(key) & ~row_bits_);
    std::uint32_t least = ~0U;
    for (Index i = 0; i < kGlance; ++i) least = std::min(least, slots[i] ^ hash);
    return least <= row_bits_ ? Index{least} - 1 : -1;
  }

 private:
  Index slots_;
  std::uint64_t row_bits_;
};

class RowIndexBuilder {
 public:
  explicit RowIndexBuilder(Index rows)
      : rows_(rows), layout_(rows), slots_(rows <= RowIndexLayout::kMostRows ? layout_.slots() * sizeof(Slot) : 0) {}

  // Takes the keys of the next rows. Returns the index if they are the last, and otherwise nothing.
  std::span<const std::uint32_t> Add(std::span<const Key> keys) {
    constexpr Index kAhead = 16;
    const Index first = std::exchange(added_, added_ + std::ssize(keys));
    Slot* slots = slots_.as<Slot>();
    if (slots == nullptr || added_ > rows_) return {};
    const RowIndexLayout layout = layout_;
    for (Index i = 0; i < std::ssize(keys); ++i) {
      if (i + kAhead < std::ssize(keys)) __builtin_prefetch(slots + layout.Home(keys[i + kAhead]));
      Index place = layout.Home(keys[i]);
      while (slots[place] != 0) place = layout.After(place);
      slots[place] = layout.Slot(keys[i], first + i);
    }
    return {slots, static_cast<size_t>(added_ == rows_ ? layout.slots() : 0)};
  }

 private:
  using Slot = std::uint32_t;

  Index rows_;
  Index added_ = 0;
  RowIndexLayout layout_;
  Pages slots_;
};

}  // namespace pt
