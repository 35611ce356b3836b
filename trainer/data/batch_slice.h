#pragma once

#include <span>

#include "trainer/data/batch.h"
#include "trainer/data/read_plan.h"

namespace pt {

// Sets `some` to the items of `all` at those places, or to nothing if `all` is empty.
template <typename T>
void Pick(const std::vector<T>& all, std::span<const std::int32_t> places, std::vector<T>& some) {
  some.resize(all.empty() ? 0 : places.size());
  for (size_t i = 0; i < some.size(); ++i) some[i] = all[places[i]];
}

// Where slice `number` of `count` starts, so that their sequences have about as many steps. None is empty if `whole`
// has an example for each.
Index SliceStart(const ReadPlan& plan, const Batch& whole, Index number, Index count);

// Some consecutive examples of a prepared batch, as a batch of their own with only the keys that they need.
struct BatchSlice {
  // Takes the examples from `begin` to `end`. Their groups are left out.
  void Cut(const ReadPlan& plan, const Batch& whole, Index begin, Index end);

  Batch batch;
  // By table and key: its place among the whole batch's keys. They rise.
  std::vector<std::vector<std::int32_t>> places;
};

}  // namespace pt
