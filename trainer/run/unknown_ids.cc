#include "trainer/run/unknown_ids.h"

#include <fmt/core.h>
#include <glog/logging.h>

#include <algorithm>

namespace pt {

UnknownIds::UnknownIds(const ReadPlan& plan) {
  for (int l = 0; l < std::ssize(plan.lookups); ++l) {
    const LookupPlan& lookup = plan.lookups[l];
    if (std::ranges::find(tallies_, lookup.slot, &Tally::slot) == tallies_.end()) {
      tallies_.push_back({.slot = lookup.slot, .lookup = l, .table = lookup.table});
    }
  }
}

void UnknownIds::Count(const Batch& batch, const Workspace& workspace) {
  thread_local std::vector<Index> unknown;
  unknown.clear();
  for (const Tally& tally : tallies_) {
    const std::vector<std::int32_t>& classes = batch.tables[tally.table].classes;
    const std::vector<std::int32_t>& places = classes.empty() ? workspace.rows[tally.table] : classes;
    const auto is_unknown = [&](std::int32_t key) { return places[key] < 0; };
    unknown.push_back(std::ranges::count_if(batch.lookups[tally.lookup].indices, is_unknown));
  }
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < tallies_.size(); ++i) {
    tallies_[i].ids += batch.lookups[tallies_[i].lookup].entries();
    tallies_[i].unknown += unknown[i];
  }
}

void UnknownIds::Log(const Schema& schema) const {
  std::string shares;
  for (const Tally& tally : tallies_) {
    if (tally.ids == 0) continue;
    shares += fmt::format(" {}={:.1f}%", schema[tally.slot].name,
                          100 * static_cast<double>(tally.unknown) / static_cast<double>(tally.ids));
  }
  LOG_IF(INFO, !shares.empty()) << "Unknown ids:" << shares;
}

}  // namespace pt
