#pragma once

#include <xmmintrin.h>

#include <bit>
#include <span>
#include <utility>

#include "trainer/ops/wide.h"

// One example's best classes so far, in a heap with the worst of them on top.
namespace pt {

inline constexpr auto kRanksBefore = [](const Ranked& a, const Ranked& b) {
  return a.score > b.score || (a.score == b.score && a.place < b.place);
};

// Classes must be offered in rising order.
inline void Offer(std::span<Ranked> heap, Ranked offered) {
  if (!(offered.score > heap.front().score)) return;
  size_t at = 0;
  for (size_t child = 1; child < heap.size(); child = 2 * at + 1) {
    child += child + 1 < heap.size() && kRanksBefore(heap[child], heap[child + 1]) ? 1 : 0;
    if (!kRanksBefore(offered, heap[child])) break;
    heap[std::exchange(at, child)] = heap[child];
  }
  heap[at] = offered;
}

// Visits the place of each score but those that are at most `floor`. Few are, so many are compared at a time. A visit
// may raise the floor.
template <typename Visit>
void ForEachAbove(std::span<const float> scores, const float& floor, const Visit& visit) {
  constexpr size_t kAtOnce = 64;
  for (size_t start = 0; start < scores.size(); start += kAtOnce) {
    const size_t count = std::min(kAtOnce, scores.size() - start);
    const __m128 floors = _mm_set1_ps(floor);
    std::uint64_t above = 0;
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
      above |= std::uint64_t(_mm_movemask_ps(_mm_cmpnle_ps(_mm_loadu_ps(&scores[start + i]), floors))) << i;
    for (; i < count; ++i) above |= std::uint64_t{scores[start + i] <= floor ? 0U : 1U} << i;
    for (; above != 0; above &= above - 1) visit(static_cast<Index>(start) + std::countr_zero(above));
  }
}

}  // namespace pt
