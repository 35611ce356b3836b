#include "trainer/params/local_store.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <shared_mutex>

#include "trainer/base/parallel.h"
#include "trainer/compute/cpu/cpu_device.h"
#include "trainer/compute/launch.h"
#include "trainer/params/row_lifetimes.h"
#include "trainer/params/weight_memory.h"

namespace pt {
namespace {

class LocalStore final : public InProcessStore {
 public:
  LocalStore(const ModelSpec& spec, const Fitted& fitted, std::uint64_t seed)
      : spec_(spec), fitted_(fitted), seed_(seed), indexes_(spec.tables.size()), faults_(spec.weights.size()) {
    for (const WeightSpec& weight : spec.weights) {
      WeightMemory& memory = memories_.emplace_back(weight, spec.IsSparse(weight));
      memory.Resize(weight.table < 0 ? weight.rows : Keys(weight.table).size());
      const Key* keys =
          weight.table < 0 || spec.IsSparse(weight) ? nullptr : fitted.vocabularies[weight.table].keys().data();
      InitializeRows(*device_, weight, seed, keys, memory.view().values);
    }
    if (std::ranges::any_of(spec.tables, [](const TableSpec& table) { return table.ledger >= 0; }))
      lifetimes_.emplace(spec, *this, *device_);
  }

  void Pull(std::span<const TableKeys> keys, Access access, Workspace& workspace) override {
    workspace.rows.resize(spec_.tables.size());
    FindAllRows(keys, access, workspace.rows);
    Gather(workspace);
  }

  void Gather(Workspace& workspace) override {
    workspace.values.resize(spec_.weights.size());
    workspace.gradients.assign(spec_.weights.size(), {});
    workspace.buffers.resize(spec_.weights.size());
    std::vector<Index>& costs = ZeroCosts();
    for (size_t w = 0; w < memories_.size(); ++w) {
      const WeightSpec& weight = spec_.weights[w];
      if (!spec_.IsSparse(weight)) {
        workspace.values[w] = memories_[w].view().values;
        continue;
      }
      workspace.values[w] = AlignedMatrix(workspace.buffers[w], std::ssize(workspace.rows[weight.table]), weight.width);
      costs[w] = Cost(workspace.values[w]);
    }
    device_->RunTasks(costs, [&](Index w) {
      if (costs[w] == 0) return;
      const auto steady = HoldSteady(spec_.weights[w].table);
      const Matrix out = workspace.values[w];
      Launch(*device_, out,
             kernels::GatherRows{
                 .in = memories_[w].view().values, .rows = workspace.rows[spec_.weights[w].table].data(), .out = out});
    });
  }

  void Push(std::span<const TableKeys> keys, const Workspace& workspace, const UpdateStep& step) override {
    lifetimes_ ? lifetimes_->Push(keys, workspace, step) : Update(workspace, step);
  }

  void Update(const Workspace& workspace, const UpdateStep& step) override {
    std::vector<Index>& costs = ZeroCosts();
    for (size_t w = 0; w < memories_.size(); ++w) {
      const ConstMatrix gradient = workspace.gradients[w];
      if (!gradient || spec_.weights[w].update.frozen()) continue;
      costs[w] = Cost(gradient);
    }
    const float scale = ClipFactor(
        spec_, step.squared_length ? *step.squared_length : SquaredLengthToClip(*device_, spec_, workspace.gradients));
    device_->RunTasks(costs, [&](Index w) {
      if (costs[w] == 0) return;
      const WeightSpec& weight = spec_.weights[w];
      const auto steady = HoldSteady(weight.table);
      const std::int32_t* rows = spec_.IsSparse(weight) ? workspace.rows[weight.table].data() : nullptr;
      ApplyUpdate(*device_, weight, step, {workspace.gradients[w], rows, scale}, memories_[w].view(), &faults_[w]);
    });
    // Gradients flow from the last layer to the first, so the last at fault is nearest to the cause.
    for (size_t w = faults_.size(); w-- > 0;) {
      if (faults_[w] != 0) ThrowNotFinite(spec_.weights[w]);
    }
  }

  bool is_local() const override { return !lifetimes_; }
  bool ShareAmongThreads() override {
    if (lifetimes_) return false;
    growth_ = std::vector<std::shared_mutex>(spec_.tables.size());
    return true;
  }

  Index RowCount(int table) override { return Keys(table).size(); }

  void ExportTable(int table, Index most_rows, absl::FunctionRef<void(Index, const RowChunk&)> visit) override {
    const std::vector<Key> keys = Keys(table).Keys();
    const Index rows = std::ssize(keys);
    ParallelFor((rows + most_rows - 1) / most_rows, [&](Index number) {
      const Index first = number * most_rows;
      const Index count = std::min(most_rows, rows - first);
      visit(number, Chunk(spec_.tables[table].weights, std::span(keys).subspan(first, count), first, count));
    });
  }

  void ExportWeight(int weight, absl::FunctionRef<void(const RowChunk&)> visit) override {
    visit(Chunk({weight}, {}, 0, spec_.weights[weight].rows));
  }

  void Import(const RowChunk& chunk) override {
    if (chunk.weights.empty()) return;
    const int table = spec_.weights[chunk.weights[0]].table;
    std::vector<std::int32_t> rows(chunk.values[0].rows);
    if (table < 0) {
      std::iota(rows.begin(), rows.end(), 0);
    } else if (spec_.tables[table].dense) {
      Keys(table).Find(chunk.keys, rows.data());
    } else {
      AddKeys(table, chunk.keys, rows, chunk.weights);
    }
    for (size_t i = 0; i < chunk.weights.size(); ++i) {
      const WeightRows to = memories_[chunk.weights[i]].view();
      const ConstMatrix state = i < chunk.states.size() ? chunk.states[i] : ConstMatrix();
      for (Index row = 0; row < std::ssize(rows); ++row) {
        if (rows[row] < 0) continue;
        std::copy_n(chunk.values[i].Row(row), to.values.columns, to.values.Row(rows[row]));
        if (state) std::copy_n(state.Row(row), to.state.columns, to.state.Row(rows[row]));
      }
    }
  }

  WeightRows view(int weight) const override { return memories_[weight].view(); }

  void KeepRows(int table, std::span<const std::int32_t> rows) override {
    if (std::ssize(rows) == indexes_[table].size()) return;
    std::vector<Key> keys = std::exchange(indexes_[table], {}).Keys();
    for (size_t to = 0; to < rows.size(); ++to) keys[to] = keys[rows[to]];
    std::vector<std::int32_t> numbers(rows.size());
    indexes_[table].Insert(std::span(keys).first(rows.size()), numbers.data());
    for (const int w : spec_.tables[table].weights) memories_[w].Keep(rows);
  }

 private:
  static Index Cost(ConstMatrix rows) { return rows.rows * std::max<Index>(rows.columns, 8); }

  // By weight, and the calling thread's own.
  std::vector<Index>& ZeroCosts() const {
    thread_local std::vector<Index> costs;
    costs.assign(spec_.weights.size(), 0);
    return costs;
  }

  std::shared_lock<std::shared_mutex> HoldSteady(int table) {
    return growth_.empty() || table < 0 ? std::shared_lock<std::shared_mutex>() : std::shared_lock(growth_[table]);
  }

  const KeyIndex& Keys(int table) const override {
    return spec_.tables[table].dense ? fitted_.vocabularies[table].index() : indexes_[table];
  }

  // Adding keys is serial within a table, so tables go side by side. One with most of the keys gets the team.
  void FindAllRows(std::span<const TableKeys> keys, Access access, std::span<std::vector<std::int32_t>> rows) override {
    for (size_t w = 0; w < memories_.size() && access == Access::kTrain && growth_.empty(); ++w) {
      if (spec_.IsSparse(spec_.weights[w])) memories_[w].Prepare(std::ssize(keys[spec_.weights[w].table].keys));
    }
    const auto find = [&](Index table) { FindRows(static_cast<int>(table), keys[table], access, rows[table]); };
    size_t total = 0;
    for (const TableKeys& table : keys) total += table.keys.size();
    const Index dominant =
        std::ranges::find_if(keys, [&](const TableKeys& table) { return 4 * table.keys.size() > 3 * total; }) -
        keys.begin();
    if (dominant < std::ssize(keys)) find(dominant);
    ParallelFor(std::ssize(keys), [&](Index table) {
      if (table != dominant) find(table);
    });
  }

  void FindRows(int table, const TableKeys& batch, Access access, std::vector<std::int32_t>& rows) override {
    rows.resize(batch.keys.size());
    if (spec_.tables[table].dense) {
      rows = batch.classes;
    } else if (access == Access::kRead || spec_.tables[table].admit_after > 0) {
      indexes_[table].Find(batch.keys, rows.data());
    } else if (growth_.empty()) {
      AddKeys(table, batch.keys, rows, {});
    } else {
      auto steady = HoldSteady(table);
      indexes_[table].Find(batch.keys, rows.data());
      steady.unlock();
      if (std::ranges::find(rows, KeyIndex::kAbsent) == rows.end()) return;
      const std::lock_guard alone(growth_[table]);
      AddKeys(table, batch.keys, rows, {});
    }
  }

  void AddKeys(int table, std::span<const Key> keys, std::span<std::int32_t> rows,
               std::span<const int> given) override {
    KeyIndex& index = indexes_[table];
    const Index known = index.size();
    index.Insert(keys, rows.data());
    const Index added = index.size() - known;
    if (added == 0) return;
    thread_local std::vector<Key> new_keys;
    new_keys.resize(added + 1);
    for (size_t i = 0; i < keys.size(); ++i) new_keys[rows[i] >= known ? rows[i] - known : added] = keys[i];
    for (const int w : spec_.tables[table].weights) {
      memories_[w].Resize(index.size());
      if (std::ranges::count(given, w) > 0) continue;
      InitializeRows(*device_, spec_.weights[w], seed_, new_keys.data(), memories_[w].view().values.Rows(known, added));
    }
  }

  RowChunk Chunk(std::vector<int> weights, std::span<const Key> keys, Index first, Index count) const override {
    RowChunk chunk{keys, std::move(weights)};
    for (const int w : chunk.weights) {
      const WeightRows all = memories_[w].view();
      chunk.values.emplace_back(all.values.Rows(first, count));
      chunk.states.emplace_back(all.state.Rows(first, count));
    }
    return chunk;
  }

  const ModelSpec& spec_;
  const Fitted& fitted_;
  std::uint64_t seed_;
  std::unique_ptr<Device> device_ = MakeCpuDevice();
  // By table.
  std::vector<KeyIndex> indexes_;
  // By weight.
  std::vector<WeightMemory> memories_;
  std::vector<int> faults_;
  // By table, once threads share the store: held alone to add keys, which may move the rows.
  std::vector<std::shared_mutex> growth_;
  std::optional<RowLifetimes> lifetimes_;
};

}  // namespace

std::unique_ptr<InProcessStore> MakeLocalStore(const ModelSpec& spec, const Fitted& fitted, std::uint64_t seed) {
  return std::make_unique<LocalStore>(spec, fitted, seed);
}

}  // namespace pt
