#pragma once

#include <algorithm>

#include "trainer/base/types.h"

namespace pt {

// Enough reads under way to cover a trip to memory, when little is done with each.
constexpr Index kReadsAhead = 48;

// Calls `use` on each number from `begin` to `end`, and `ask` on it `distance` turns earlier, for memory to answer
// meanwhile. `ask` must be PT_INLINED, or GCC drops its prefetches.
template <typename Ask, typename Use>
PT_INLINED inline void Ahead(Index begin, Index end, const Ask& ask, const Use& use, Index distance = kReadsAhead) {
  for (Index i = begin; i < std::min(begin + distance, end); ++i) ask(i);
  for (Index i = begin; i < end; ++i) {
    if (i + distance < end) ask(i + distance);
    use(i);
  }
}

}  // namespace pt
