// The saved index from a table's keys to its rows: a hash table of 32-bit slots with linear probing, two thirds full.
// A slot's low bits hold its row plus 1. The rest hold bits of the key's hash, so that few other keys are ever read.
#pragma once

#include <algorithm>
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

  // All but 3% of keys lie within this many slots of their home.
  static constexpr Index kGlance = 8;

  explicit RowIndexLayout(Index rows)
      : slots_(rows + rows / 2 + 1), row_bits_(std::bit_ceil(static_cast<std::uint64_t>(rows) + 1) - 1) {}

  Index slots() const { return slots_; }
  Index Home(Key key) const { return static_cast<Index>(Below(Mix(key), slots_)); }
  Index After(Index place) const { return place + 1 == slots_ ? 0 : place + 1; }

  std::uint32_t Slot(Key key, Index row) const { return (Mix(key) & ~row_bits_) | (row + 1); }
  Index RowOf(std::uint32_t slot) const { return static_cast<Index>(slot & row_bits_) - 1; }

  // Where to look for a key first, in an index of at least kGlance slots.
  struct Glance {
    std::uint32_t place;
    std::uint32_t hash;
  };
  Glance GlanceFor(Key key) const {
    return {static_cast<std::uint32_t>(std::min(Home(key), slots_ - kGlance)), Slot(key, -1)};
  }
  // The row of the slot with that hash, if just one of the kGlance has it, and otherwise any number. It takes no
  // branch.
  Index Guess(std::uint32_t hash, const std::uint32_t* slots) const {
    const auto hash_bits = static_cast<std::uint32_t>(~row_bits_);
    std::uint32_t found = 0;
#pragma omp simd reduction(| : found)
    for (Index i = 0; i < kGlance; ++i) found |= slots[i] & -std::uint32_t{(slots[i] & hash_bits) == hash};
    return RowOf(found);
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
