#include "trainer/data/batch_slice.h"

#include <algorithm>

#include "trainer/data/batch_preparer.h"

namespace pt {
namespace {

// A list that the whole batch goes without stays empty.
template <typename T>
void CutItems(const std::vector<T>& all, Index begin, Index end, std::vector<T>& some) {
  some.clear();
  if (!all.empty()) some.assign(all.begin() + begin, all.begin() + end);
}

void CutOffsets(const std::vector<std::int32_t>& all, Index begin, Index end, std::vector<std::int32_t>& some) {
  some.resize(end - begin + 1);
  std::ranges::transform(std::span(all).subspan(begin, some.size()), some.begin(),
                         [first = all[begin]](std::int32_t offset) { return offset - first; });
}

void CutSlot(const SlotValues& all, Index examples, Index begin, Index end, SlotValues& some) {
  Index items = examples;
  some.offsets.assign(1, 0);
  if (all.offsets.size() > 1) {
    CutOffsets(all.offsets, begin, end, some.offsets);
    items = all.offsets.back();
    begin = all.offsets[begin];
    end = all.offsets[end];
  }
  const Index width = std::ssize(all.floats) / std::max<Index>(items, 1);
  CutItems(all.floats, begin * width, end * width, some.floats);
  CutItems(all.keys, begin, end, some.keys);
  CutItems(all.weights, begin, end, some.weights);
}

void CutRows(const SparseMatrix& all, Index begin, Index end, SparseMatrix& some) {
  if (all.rows() == 0) return some.Clear(0);
  CutOffsets(all.offsets, begin, end, some.offsets);
  CutItems(all.indices, all.offsets[begin], all.offsets[end], some.indices);
  CutItems(all.values, all.offsets[begin], all.offsets[end], some.values);
}

bool HasRowForEachId(const LookupPlan& lookup, const Batch& batch) {
  return lookup.rows == LookupPlan::Rows::kEach && batch.slots[lookup.slot].offsets.size() > 1;
}

// Drops the columns that none of the matrices uses, and lists the others in `kept`.
void KeepUsedColumns(std::span<SparseMatrix* const> matrices, Index columns, std::vector<std::int32_t>& kept) {
  thread_local std::vector<std::int32_t> numbers;
  numbers.assign(columns, 0);
  for (const SparseMatrix* matrix : matrices) {
    for (const std::int32_t column : matrix->indices) numbers[column] = 1;
  }
  kept.resize(columns);
  std::int32_t count = 0;
  for (std::int32_t column = 0; column < columns; ++column) {
    kept[count] = column;
    count += std::exchange(numbers[column], count);
  }
  kept.resize(count);
  for (SparseMatrix* matrix : matrices) {
    for (std::int32_t& column : matrix->indices) column = numbers[column];
  }
}

}  // namespace

Index SliceStart(const ReadPlan& plan, const Batch& whole, Index number, Index count) {
  if (number == 0 || number == count) return whole.size * number / count;
  const auto work_before = [&](Index example) {
    Index work = example;
    for (const LookupPlan& lookup : plan.lookups) {
      if (HasRowForEachId(lookup, whole)) work += whole.slots[lookup.slot].offsets[example];
    }
    for (const SlotValues& slot : whole.slots) {
      if (slot.offsets.size() > 1 && !slot.floats.empty()) work += slot.offsets[example];
    }
    return work;
  };
  // Each count of examples costs its own primitives for the products, so a start moves in strides, and not far.
  const Index each = whole.size / count;
  const Index stride = std::max<Index>(each / 8, 1);
  const Index even = whole.size * number / count;
  const Index wanted = work_before(whole.size) * number / count;
  Index best = even;
  for (Index shift = stride; 2 * shift < each; shift += stride) {
    for (const Index start : {even - shift, even + shift}) {
      if (std::abs(work_before(start) - wanted) < std::abs(work_before(best) - wanted)) best = start;
    }
  }
  return best;
}

void BatchSlice::Cut(const ReadPlan& plan, const Batch& whole, Index begin, Index end) {
  batch.size = end - begin;
  batch.combined = whole.combined;
  batch.combined.size = std::max(whole.size, whole.combined.size);
  batch.combined.first += begin;
  batch.combined.first_ids.resize(whole.slots.size(), whole.combined.first);
  CutItems(whole.weights, begin, end, batch.weights);
  batch.slots.resize(whole.slots.size());
  for (size_t s = 0; s < whole.slots.size(); ++s) {
    CutSlot(whole.slots[s], whole.size, begin, end, batch.slots[s]);
    if (whole.slots[s].offsets.size() > 1) batch.combined.first_ids[s] += whole.slots[s].offsets[begin];
  }

  thread_local std::vector<std::vector<SparseMatrix*>> readers;
  readers.resize(whole.tables.size());
  for (auto& matrices : readers) matrices.clear();
  batch.lookups.resize(plan.lookups.size());
  for (size_t i = 0; i < plan.lookups.size(); ++i) {
    const LookupPlan& lookup = plan.lookups[i];
    const std::vector<std::int32_t>& ids = whole.slots[lookup.slot].offsets;
    const bool by_id = HasRowForEachId(lookup, whole);
    CutRows(whole.lookups[i], by_id ? ids[begin] : begin, by_id ? ids[end] : end, batch.lookups[i]);
    readers[lookup.table].push_back(&batch.lookups[i]);
  }
  batch.negatives.resize(plan.samplers.size());
  for (size_t i = 0; i < plan.samplers.size(); ++i) {
    const bool shared = plan.samplers[i].group_size == 0;
    CutRows(whole.negatives[i], shared ? 0 : begin, shared ? whole.negatives[i].rows() : end, batch.negatives[i]);
    readers[plan.lookups[plan.samplers[i].label_lookup].table].push_back(&batch.negatives[i]);
  }

  batch.tables.resize(whole.tables.size());
  places.resize(whole.tables.size());
  for (size_t t = 0; t < whole.tables.size(); ++t) {
    KeepUsedColumns(readers[t], std::ssize(whole.tables[t].keys), places[t]);
    Pick(whole.tables[t].keys, places[t], batch.tables[t].keys);
    Pick(whole.tables[t].classes, places[t], batch.tables[t].classes);
  }
  FinishMatrices(plan, /*transposed=*/true, batch);
}

}  // namespace pt
