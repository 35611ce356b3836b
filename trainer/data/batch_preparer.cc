#include "trainer/data/batch_preparer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "trainer/base/hash.h"
#include "trainer/base/random.h"
#include "trainer/data/distinct_keys.h"
#include "trainer/data/session_graph.h"

namespace pt {
namespace {

void GiveEachEntryARow(SparseMatrix& matrix) {
  matrix.offsets.resize(matrix.indices.size() + 1);
  std::iota(matrix.offsets.begin(), matrix.offsets.end(), 0);
}

void ShapeLookup(const SlotValues& slot, LookupPlan::Rows rows, SparseMatrix& lookup) {
  lookup.values = slot.weights;
  if (rows == LookupPlan::Rows::kEach) {
    GiveEachEntryARow(lookup);
    return;
  }
  lookup.offsets = slot.offsets;
  const auto is_list = [](std::int32_t begin, std::int32_t end) { return end - begin > 1; };
  if (rows == LookupPlan::Rows::kSum || std::ranges::adjacent_find(slot.offsets, is_list) == slot.offsets.end()) return;
  lookup.values.resize(lookup.indices.size(), 1);
  for (Index row = 0; row < lookup.rows(); ++row) {
    const auto length = static_cast<float>(lookup.Length(row));
    const float scale = 1 / (rows == LookupPlan::Rows::kMean ? length : std::sqrt(length));
    for (std::int32_t i = lookup.offsets[row]; i < lookup.offsets[row + 1]; ++i) lookup.values[i] *= scale;
  }
}

// The matrix holds each group's draws once. Gives each example a row with those of its group, the first of which
// began `lead` examples earlier.
void RepeatDraws(Index lead, Index examples, Index group_size, Index negatives, SparseMatrix& matrix) {
  matrix.indices.resize(examples * negatives);
  for (Index example = examples - 1; example > 0 && group_size > 1; --example) {
    std::copy_n(&matrix.indices[(lead + example) / group_size * negatives], negatives,
                &matrix.indices[example * negatives]);
  }
  for (Index example = 1; example <= examples; ++example)
    matrix.offsets.push_back(static_cast<std::int32_t>(example * negatives));
}

// Gives entries the columns that `renumbered` lists, and removes those for which it has -1.
void RenumberColumns(const std::vector<std::int32_t>& renumbered, SparseMatrix& matrix) {
  const bool has_values = !matrix.values.empty();
  std::int32_t kept = 0;
  std::int32_t entry = 0;
  for (Index row = 0; row < matrix.rows(); ++row) {
    for (; entry < matrix.offsets[row + 1]; ++entry) {
      matrix.indices[kept] = renumbered[matrix.indices[entry]];
      if (has_values) matrix.values[kept] = matrix.values[entry];
      kept += matrix.indices[kept] >= 0 ? 1 : 0;
    }
    matrix.offsets[row + 1] = kept;
  }
  matrix.indices.resize(kept);
  if (has_values) matrix.values.resize(kept);
}

}  // namespace

BatchPreparer::BatchPreparer(const ReadPlan& plan, const Fitted& fitted, Options options)
    : plan_(plan), fitted_(fitted), options_(options), readers_(plan.tables.size()), samplers_(plan.samplers.size()) {
  for (int i = 0; i < std::ssize(plan.lookups); ++i) {
    if (plan.used_slots[plan.lookups[i].slot]) readers_[plan.lookups[i].table].lookups.push_back(i);
  }
  for (int i = 0; i < std::ssize(plan.samplers); ++i) {
    const int table = plan.lookups[plan.samplers[i].label_lookup].table;
    if (!options.for_losses || plan.samplers[i].negatives == 0 || fitted.noise[i].empty()) continue;
    samplers_[i] = AliasSampler(fitted.vocabularies[table].keys(), fitted.noise[i]);
    readers_[table].samplers.push_back(i);
  }
}

Index BatchPreparer::CountDraws(int sampler, const Batch& batch) const {
  const SamplerPlan& plan = plan_.samplers[sampler];
  if (plan.group_size == 0) return plan.negatives;
  return plan.negatives *
         ((batch.combined.first % plan.group_size + batch.size + plan.group_size - 1) / plan.group_size);
}

void BatchPreparer::DropUnknown(int table, Batch& batch) const {
  thread_local std::vector<std::int32_t> renumbered;
  auto& [keys, classes] = batch.tables[table];
  renumbered.resize(keys.size());
  std::int32_t kept = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    renumbered[i] = classes[i] < 0 ? -1 : kept;
    keys[kept] = keys[i];
    classes[kept] = classes[i];
    kept += renumbered[i] >= 0 ? 1 : 0;
  }
  keys.resize(kept);
  classes.resize(kept);
  for (const int lookup : readers_[table].lookups) RenumberColumns(renumbered, batch.lookups[lookup]);
  for (const int sampler : readers_[table].samplers) RenumberColumns(renumbered, batch.negatives[sampler]);
}

void BatchPreparer::PrepareTable(int table, std::uint64_t seed, Batch& batch) const {
  thread_local DistinctKeys distinct;
  thread_local std::vector<Key> draws;
  const Readers& readers = readers_[table];
  size_t most = 0;
  for (const int lookup : readers.lookups) most += batch.slots[plan_.lookups[lookup].slot].keys.size();
  for (const int sampler : readers.samplers) most += CountDraws(sampler, batch);
  distinct.Start(most);

  for (const int i : readers.lookups) {
    const SlotValues& slot = batch.slots[plan_.lookups[i].slot];
    batch.lookups[i].indices.resize(slot.keys.size());
    distinct.Number(slot.keys, batch.lookups[i].indices.data());
    ShapeLookup(slot, plan_.lookups[i].rows, batch.lookups[i]);
  }
  for (const int i : readers.samplers) {
    const SamplerPlan& plan = plan_.samplers[i];
    SparseMatrix& negatives = batch.negatives[i];
    // One sequence of draws serves the groups in turn, so a draw is keyed by its group's place.
    draws.resize(CountDraws(i, batch));
    const Index first_group = plan.group_size == 0 ? 0 : batch.combined.first / plan.group_size;
    samplers_[i].Draw(RandomBits(seed, Hash(plan.name)), draws, first_group * plan.negatives);
    negatives.indices.resize(draws.size());
    distinct.Number(draws, negatives.indices.data());
    if (plan.group_size == 0) {
      GiveEachEntryARow(negatives);
    } else {
      RepeatDraws(batch.combined.first % plan.group_size, batch.size, plan.group_size, plan.negatives, negatives);
    }
  }

  auto& [keys, classes] = batch.tables[table];
  keys.assign(distinct.keys().begin(), distinct.keys().end());
  classes.resize(plan_.tables[table].vocabulary ? keys.size() : 0);
  if (!classes.empty()) fitted_.vocabularies[table].index().Find(keys, classes.data());
  if (options_.drop_unknown && std::ranges::find(classes, KeyIndex::kAbsent) != classes.end())
    DropUnknown(table, batch);
}

void BatchPreparer::Prepare(std::uint64_t seed, Batch& batch) const {
  batch.tables.resize(plan_.tables.size());
  batch.lookups.resize(plan_.lookups.size());
  batch.negatives.resize(plan_.samplers.size());
  for (SparseMatrix& lookup : batch.lookups) lookup.Clear(0);
  for (SparseMatrix& negatives : batch.negatives) negatives.Clear(0);
  for (int table = 0; table < std::ssize(plan_.tables); ++table) PrepareTable(table, seed, batch);
  if (!batch.for_slices) FinishMatrices(plan_, options_.for_losses, batch);
}

void FinishMatrices(const ReadPlan& plan, bool transposed, Batch& batch) {
  const auto finish = [&](SparseMatrix& matrix, int lookup) {
    matrix.columns = std::ssize(batch.tables[plan.lookups[lookup].table].keys);
    transposed ? matrix.Transpose() : matrix.FindOwners();
  };
  for (int i = 0; i < std::ssize(plan.lookups); ++i) finish(batch.lookups[i], i);
  for (int i = 0; i < std::ssize(plan.samplers); ++i) finish(batch.negatives[i], plan.samplers[i].label_lookup);
  for (const int slot : plan.graph_slots) BuildSessionGraph(batch.slots[slot]);
}

}  // namespace pt
