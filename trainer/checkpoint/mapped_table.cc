#include "trainer/checkpoint/mapped_table.h"

#include <algorithm>

#include "trainer/base/key_index.h"
#include "trainer/base/parallel.h"

#include "trainer/compute/kernels/sparse.h"

namespace pt {

PT_INLINED inline void MappedTable::Shard::Prefetch(Index row) const {
  __builtin_prefetch(&chunk.keys[row - first]);
  for (const ConstMatrix& matrix : chunk.values) kernels::PrefetchRow(matrix.Row(row - first), matrix.columns);
}

MappedTable::MappedTable(std::span<const TensorFile> files, const std::string& table, const ModelSpec& spec,
                         std::vector<int> weights)
    : weights_(std::move(weights)) {
  for (const TensorFile& file : files) {
    if (!file.Has(KeysTensor(table))) continue;
    RowChunk chunk{file.GetVector<Key>(KeysTensor(table)), weights_};
    for (const int w : weights_)
      chunk.values.push_back(file.GetMatrix(spec.weights[w].name, std::ssize(chunk.keys), spec.weights[w].width));
    shards_.push_back({rows_, file.source(), chunk});
    rows_ += std::ssize(chunk.keys);
    if (!file.Has(IndexTensor(table))) continue;
    index_file_ = file.source();
    index_ = file.GetVector<std::uint32_t>(IndexTensor(table));
  }
  layout_ = RowIndexLayout(rows_);
}

const MappedTable::Shard& MappedTable::ShardOf(Index row) const {
  return *(std::ranges::upper_bound(shards_, row, {}, &Shard::first) - 1);
}

Index MappedTable::NextLikelyRow(Key key, Index& tries) const {
  for (Index place = layout_.Home(key) + tries; tries++ < layout_.slots(); ++place) {
    const std::uint32_t slot = *index_file_->Check(&index_[place - (place >= layout_.slots() ? layout_.slots() : 0)]);
    if (slot == 0) return KeyIndex::kAbsent;
    const Index row = layout_.RowOf(slot);
    if (row < 0 || row >= rows_) break;
    if (slot == layout_.Slot(key, row)) return row;
  }
  throw DamagedModel("{} is damaged: an index does not fit its table.", index_file_->path().string());
}

// Each stage asks for the memory that the next one reads, some keys ahead of it.
void MappedTable::FindOnThisThread(std::span<const Key> keys, Index first, Index end, std::span<std::int32_t> rows,
                                   std::span<const Matrix> values) const {
  constexpr Index kAhead = 32;
  struct Search {
    Index tries;
    const Shard* shard;
  };
  std::array<Search, 2 * kAhead> searches;
  const auto go_on = [&](Index i, Search& search) {
    rows[i] = static_cast<std::int32_t>(NextLikelyRow(keys[i], search.tries));
    search.shard = rows[i] < 0 ? nullptr : &ShardOf(rows[i]);
  };
  for (Index i = first - 2 * kAhead; i < end; ++i) {
    if (i + 2 * kAhead < end) __builtin_prefetch(&index_[layout_.Home(keys[i + 2 * kAhead])]);
    if (const Index next = i + kAhead; next >= first && next < end) {
      Search& search = searches[next % (2 * kAhead)] = {};
      go_on(next, search);
      if (search.shard != nullptr) search.shard->Prefetch(rows[next]);
    }
    if (i < first) continue;
    Search& search = searches[i % (2 * kAhead)];
    while (search.shard != nullptr && search.shard->KeyOf(rows[i]) != keys[i]) go_on(i, search);
    for (size_t w = 0; w < weights_.size(); ++w) {
      const Matrix out = values[weights_[w]];
      if (search.shard == nullptr) {
        std::fill_n(out.Row(i), out.columns, 0.0F);
      } else {
        const float* row = search.shard->chunk.values[w].Row(rows[i] - search.shard->first);
        std::copy_n(search.shard->file->Check(row, out.columns), out.columns, out.Row(i));
      }
    }
  }
}

void MappedTable::Find(std::span<const Key> keys, std::span<std::int32_t> rows, std::span<const Matrix> values) const {
  constexpr Index kLeastKeysPerThread = 256;
  if (keys.empty()) return;
  const Index count = std::ssize(keys);
  const Index parts = ThreadsFor(count, kLeastKeysPerThread);
  ParallelFor(parts,
              [&](Index p) { FindOnThisThread(keys, count * p / parts, count * (p + 1) / parts, rows, values); });
}

void MappedTable::ForEachChunk(Index most_rows, absl::FunctionRef<void(const RowChunk&)> visit) const {
  ThrowIfWrittenTo();
  for (const Shard& shard : shards_) {
    for (Index first = 0; first < std::ssize(shard.chunk.keys); first += most_rows) {
      const Index count = std::min(most_rows, std::ssize(shard.chunk.keys) - first);
      RowChunk chunk{shard.chunk.keys.subspan(first, count), weights_};
      shard.file->Check(chunk.keys.data(), count);
      for (const ConstMatrix& matrix : shard.chunk.values) {
        chunk.values.push_back(matrix.Rows(first, count));
        shard.file->Check(matrix.Row(first), count * matrix.columns);
      }
      visit(chunk);
    }
    for (const ConstMatrix& matrix : shard.chunk.values)
      shard.file->Release(matrix.data, matrix.size() * sizeof(float));
  }
  ThrowIfWrittenTo();
}

void MappedTable::ThrowIfWrittenTo() const {
  for (const Shard& shard : shards_) shard.file->ThrowIfWrittenTo();
}

}  // namespace pt
