#include "trainer/checkpoint/mapped_table.h"

#include <algorithm>

#include "trainer/base/ahead.h"
#include "trainer/base/key_index.h"
#include "trainer/base/parallel.h"

#include "trainer/compute/kernels/sparse.h"

namespace pt {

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

// A binary search without branches, which random rows would mispredict.
PT_INLINED inline const MappedTable::Shard& MappedTable::ShardOf(Index row) const {
  const Shard* shard = shards_.data();
  for (size_t left = shards_.size(); left > 1; left -= left / 2) shard += shard[left / 2].first <= row ? left / 2 : 0;
  return *shard;
}

Index MappedTable::Search(Key key) const {
  Index place = layout_.Home(key);
  for (Index tries = 0; tries < layout_.slots(); ++tries, place = layout_.After(place)) {
    const std::uint32_t slot = *index_file_->Check(&index_[place]);
    if (slot == 0) return KeyIndex::kAbsent;
    const Index row = layout_.RowOf(slot);
    if (row < 0 || row >= rows_) break;
    if (slot == layout_.Slot(key, row) && ShardOf(row).KeyOf(row) == key) return row;
  }
  throw DamagedModel("{} is damaged: an index does not fit its table.", index_file_->path().string());
}

// Nearly every key is at the row that a glance at the index suggests, and only the rest are searched for.
void MappedTable::FindRows(std::span<const Key> keys, std::int32_t* rows, const Shard** shards) const {
  constexpr Index kGlance = RowIndexLayout::kGlance;
  const Index count = std::ssize(keys);
  const auto note = [&](Index i, Index row) {
    rows[i] = static_cast<std::int32_t>(row);
    shards[i] = &ShardOf(row);
  };
  if (rows_ < kGlance) {
    for (Index i = 0; i < count; ++i) note(i, Search(keys[i]));
    return;
  }
  const RowIndexLayout layout = layout_;
  thread_local std::vector<RowIndexLayout::Glance> room;
  room.resize(count);
  const std::span glances(room);
  // A short loop for each kind of read keeps more of them under way than one loop for all.
  Ahead(
      0, count,
      [&](Index i) PT_INLINED {
        glances[i] = layout.GlanceFor(keys[i]);
        __builtin_prefetch(&index_[glances[i].place]);
        __builtin_prefetch(&index_[glances[i].place + kGlance - 1]);
      },
      [&](Index i) {
        const std::uint32_t* slots = index_file_->Check(&index_[glances[i].place], kGlance);
        note(i, std::clamp<Index>(layout.Guess(glances[i].hash, slots), 0, rows_ - 1));
      });
  Ahead(
      0, count, [&](Index i) PT_INLINED { __builtin_prefetch(&shards[i]->chunk.keys[rows[i] - shards[i]->first]); },
      [&](Index i) {
        if (shards[i]->KeyOf(rows[i]) != keys[i]) note(i, Search(keys[i]));
      });
}

void MappedTable::CopyRows(size_t weight, const std::int32_t* rows, const Shard* const* shards, Matrix out) {
  const auto row_of = [&](Index i) {
    return shards[i]->chunk.values[weight].Row(std::max(rows[i], 0) - shards[i]->first);
  };
  Ahead(
      0, out.rows, [&](Index i) PT_INLINED { kernels::PrefetchRow(row_of(i), out.columns); },
      [&](Index i) {
        if (rows[i] < 0) {
          std::fill_n(out.Row(i), out.columns, 0.0F);
        } else {
          std::copy_n(shards[i]->file->Check(row_of(i), out.columns), out.columns, out.Row(i));
        }
      });
}

void MappedTable::Find(std::span<const Key> keys, std::span<std::int32_t> rows, std::span<const Matrix> values) const {
  constexpr Index kLeastKeysPerThread = 256;
  if (keys.empty()) return;
  const Index count = std::ssize(keys);
  const Index parts = ThreadsFor(count, kLeastKeysPerThread);
  ParallelFor(parts, [&](Index part) {
    const Index first = count * part / parts;
    const Index size = count * (part + 1) / parts - first;
    thread_local std::vector<const Shard*> shards;
    shards.resize(size);
    FindRows(keys.subspan(first, size), &rows[first], shards.data());
    for (size_t w = 0; w < weights_.size(); ++w)
      CopyRows(w, &rows[first], shards.data(), values[weights_[w]].Rows(first, size));
  });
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
