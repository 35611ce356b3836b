#include "trainer/checkpoint/mapped_store.h"

#include <algorithm>
#include <atomic>

#include "trainer/checkpoint/mapped_table.h"
#include "trainer/checkpoint/restore.h"
#include "trainer/params/local_store.h"

namespace pt {
namespace {

class MappedStore final : public ParameterStore {
 public:
  MappedStore(const SavedModel& saved, const ModelSpec& spec, const Fitted& fitted, std::uint64_t memory)
      : spec_(spec), in_memory_(MakeLocalStore(spec, fitted, 0)) {
    WeightMatch match = MatchAllWeights(saved, spec);
    std::vector<TensorFile> files;
    for (const auto& shard : saved.manifest().shards()) files.push_back(saved.UncheckedTensors(shard.file()));
    std::uint64_t bytes = 0;
    for (int t = 0; t < std::ssize(spec.tables); ++t) {
      const std::vector<int>& weights = spec.tables[t].weights;
      if (spec.tables[t].dense || weights.empty()) continue;
      const std::string& name = match.pairs[weights[0]].table;
      if (std::ranges::any_of(weights, [&](int w) { return match.pairs[w].table != name; })) continue;
      MappedTable table(files, name, spec, weights);
      if (!table.has_index()) continue;
      bytes += on_disk_.try_emplace(t, std::move(table), RowBytes(t)).first->second.bytes;
    }
    beyond_memory_ = bytes > memory / 3;
    std::erase_if(match.pairs, [&](const auto& pair) { return on_disk_.contains(spec.weights[pair.weight].table); });
    RestoreWeights(saved, spec, match, *in_memory_);
  }

  void Pull(std::span<const TableKeys> keys, Access /*access*/, Workspace& workspace) override {
    thread_local std::vector<TableKeys> in_memory;
    in_memory.resize(keys.size());
    for (int t = 0; t < std::ssize(keys); ++t) in_memory[t] = on_disk_.contains(t) ? TableKeys() : keys[t];
    in_memory_->Pull(in_memory, Access::kRead, workspace);
    for (auto& [t, disk] : on_disk_) {
      const Index count = std::ssize(keys[t].keys);
      workspace.rows[t].resize(count);
      for (const int w : spec_.tables[t].weights)
        workspace.values[w] = AlignedMatrix(workspace.buffers[w], count, spec_.weights[w].width);
      NoteUse(disk, count);
      disk.table.Find(keys[t].keys, workspace.rows[t], workspace.values);
    }
  }

  bool is_local() const override { return true; }
  bool is_sharded() const override { return beyond_memory_; }

  Index RowCount(int table) override {
    return on_disk_.contains(table) ? on_disk_.at(table).table.rows() : in_memory_->RowCount(table);
  }

  void ExportTable(int table, Index most_rows, absl::FunctionRef<void(Index, const RowChunk&)> visit) override {
    if (!on_disk_.contains(table)) return in_memory_->ExportTable(table, most_rows, visit);
    Index number = 0;
    on_disk_.at(table).table.ForEachChunk(most_rows, [&](const RowChunk& chunk) { visit(number++, chunk); });
  }

  void ExportWeight(int weight, absl::FunctionRef<void(const RowChunk&)> visit) override {
    in_memory_->ExportWeight(weight, visit);
  }

  void Push(std::span<const TableKeys> /*keys*/, const Workspace& /*workspace*/, const UpdateStep& /*step*/) override {
    RefuseChange();
  }
  void Import(const RowChunk& /*chunk*/) override { RefuseChange(); }

 private:
  struct OnDisk {
    OnDisk(MappedTable mapped, Index row_bytes) : table(std::move(mapped)), bytes(table.rows() * row_bytes) {}

    MappedTable table;
    std::uint64_t bytes;
    std::atomic<bool> much_used = false;
  };

  [[noreturn]] static void RefuseChange() { throw Error("a model that is open for scoring cannot be changed."); }

  Index RowBytes(int t) const {
    constexpr Index kKeyAndIndexBytes = 14;
    Index bytes = kKeyAndIndexBytes;
    for (const int w : spec_.tables[t].weights) bytes += spec_.weights[w].width * Index{sizeof(float)};
    return bytes;
  }

  // A batch with a key for each megabyte is a sign that most of the table will be read.
  void NoteUse(OnDisk& disk, Index keys) const {
    if (disk.much_used || beyond_memory_ || static_cast<std::uint64_t>(keys) << 20 < disk.bytes) return;
    disk.much_used = true;
    disk.table.ExpectMuchUse();
  }

  const ModelSpec& spec_;
  std::unique_ptr<ParameterStore> in_memory_;
  // By table.
  std::map<int, OnDisk> on_disk_;
  bool beyond_memory_ = false;
};

}  // namespace

std::unique_ptr<ParameterStore> MakeMappedStore(const SavedModel& saved, const ModelSpec& spec, const Fitted& fitted,
                                                std::uint64_t memory) {
  return std::make_unique<MappedStore>(saved, spec, fitted, memory);
}

}  // namespace pt
