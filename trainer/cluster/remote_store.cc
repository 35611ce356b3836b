#include "trainer/cluster/remote_store.h"

#include <numeric>

#include "trainer/cluster/route.h"
#include "trainer/params/weight_memory.h"

namespace pt {
namespace {

using proto::CallHeader;

// Rows on their way to or from a checkpoint: in one call, and in one of its files. The second bounds the memory that
// the first trainer needs to save a table of any size.
constexpr Index kBytesInCall = Index{4} << 20;
constexpr Index kBytesInChunk = Index{32} << 20;

// Rows that are gathered from the servers' answers, for one visit.
class GatheredRows {
 public:
  GatheredRows(const ModelSpec& spec, const std::vector<int>& weights, Index rows) : weights_(weights), keys_(rows) {
    for (const int w : weights) memories_.emplace_back(spec.weights[w], /*sparse=*/false).Resize(rows);
  }

  void Set(Index to, const RowChunk& chunk, Index from, Index count) {
    std::copy_n(chunk.keys.data() + from, count, keys_.data() + to);
    for (size_t i = 0; i < memories_.size(); ++i) {
      const WeightRows rows = memories_[i].view();
      CopyRows(chunk.values[i].Rows(from, count), nullptr, rows.values.Rows(to, count), nullptr);
      CopyRows(chunk.states[i].Rows(from, count), nullptr, rows.state.Rows(to, count), nullptr);
    }
  }

  RowChunk Chunk(Index first, Index count) const {
    RowChunk chunk{std::span(keys_).subspan(first, count), weights_};
    for (const WeightMemory& memory : memories_) {
      chunk.values.emplace_back(memory.view().values.Rows(first, count));
      chunk.states.emplace_back(memory.view().state.Rows(first, count));
    }
    return chunk;
  }

 private:
  std::vector<int> weights_;
  std::vector<Key> keys_;
  std::vector<WeightMemory> memories_;
};

class RemoteStore : public ParameterStore {
 public:
  RemoteStore(Servers& servers, Crew& crew, const ModelSpec& spec, const Fitted& fitted, proto::ShardSpec shard)
      : servers_(servers),
        crew_(crew),
        spec_(spec),
        fitted_(fitted),
        served_(ShardModel(shard)),
        asynchronous_(shard.asynchronous()),
        all_keys_(served_.tables.size()),
        routes_(served_.tables.size()) {
    for (int server = 0; server < servers.size(); ++server) lines_.emplace_back(servers, server);
    for (int table = 0; table < std::ssize(routes_); ++table) {
      if (!IsWhole(table)) continue;
      if (IsPlain(table)) {
        all_keys_[table].resize(spec.weights[served_.tables[table].weights[0]].rows);
        std::iota(all_keys_[table].begin(), all_keys_[table].end(), 0);
      } else {
        all_keys_[table] = fitted.vocabularies[table].keys();
      }
      routes_[table].Reset(all_keys_[table], servers.size());
    }
    if (crew.first()) {
      CallHeader open;
      *open.mutable_open() = std::move(shard);
      SendToAll(open, [](int, Packet&) {});
      // A pull gives the dense weights their first values.
      Workspace unused;
      RemoteStore::Pull(std::vector<TableKeys>(spec.tables.size()), Access::kTrain, unused);
    }
    crew.Gather("");
    servers.WatchAttempt();
  }

  void Pull(std::span<const TableKeys> keys, Access access, Workspace& workspace) override {
    RouteKeys(keys);
    CallHeader header;
    header.mutable_pull()->set_train(access == Access::kTrain);
    SendToAll(header, [&](int server, Packet& out) {
      for (const Route& route : routes_) route.PutKeys(server, out);
    });
    const size_t weights = spec_.weights.size();
    workspace.values.resize(weights);
    workspace.gradients.assign(weights, {});
    workspace.buffers.resize(weights);
    workspace.rows.resize(spec_.tables.size());
    for (size_t w = 0; w < weights; ++w)
      workspace.values[w] = AlignedMatrix(workspace.buffers[w], RouteOf(w).size(), spec_.weights[w].width);
    ReceiveAll([&](int server, PacketReader& in) {
      for (size_t w = 0; w < weights; ++w) RouteOf(w).TakePart(server, in, workspace.values[w]);
    });
  }

  void Push(std::span<const TableKeys> keys, const Workspace& workspace, const UpdateStep& step) override {
    RouteKeys(keys);
    CallHeader header;
    header.mutable_push()->set_number(++pushes_);
    header.mutable_push()->set_update(step.count);
    header.mutable_push()->set_rate_factor(step.rate_factor);
    SendToAll(header, [&](int server, Packet& out) {
      for (const Route& route : routes_) route.PutKeys(server, out);
      for (size_t w = 0; w < spec_.weights.size(); ++w)
        RouteOf(w).PutPart(server, workspace.gradients[w], out, spec_.weights[w].statistic ? step.share : 1);
    });
    if (spec_.clip_norm > 0) {
      double squared_length = 0;
      ReceiveAll([&](int server, PacketReader&) { squared_length += lines_[server].answer().squared_length(); });
      header.mutable_apply()->set_number(pushes_);
      header.mutable_apply()->set_squared_length(squared_length);
      SendToAll(header, [](int, Packet&) {});
    }
    // In step, the answers are read before the next call, so the servers update while the trainer reads on.
    if (asynchronous_) Flush();
  }

  bool is_sharded() const override { return true; }
  void ShareImports() override {
    Flush();
    crew_.Gather("");
  }
  void Flush() override {
    ReceiveAll([](int, PacketReader&) {});
  }

  Index RowCount(int table) override {
    const std::lock_guard lock(mutex_);
    CallHeader header;
    header.mutable_export_rows()->set_table(table);
    SendToAll(header, [](int, Packet&) {});
    Index rows = 0;
    ReceiveAll([&](int server, PacketReader&) { rows += lines_[server].answer().rows(); });
    return rows;
  }

  void ExportTable(int table, Index most_rows, absl::FunctionRef<void(Index, const RowChunk&)> visit) override {
    if (IsWhole(table)) return ExportWhole(table, most_rows, visit);
    most_rows = std::min(most_rows, RowsIn(kBytesInChunk, table));
    GatheredRows rows(served_, served_.tables[table].weights, most_rows);
    Index number = 0;
    Index count = 0;
    ForEachAnswer(table, [&](const RowChunk& chunk) {
      for (Index from = 0, taken = 0; from < std::ssize(chunk.keys); from += taken) {
        taken = std::min(std::ssize(chunk.keys) - from, most_rows - count);
        rows.Set(count, chunk, from, taken);
        if ((count += taken) == most_rows) visit(number++, rows.Chunk(0, std::exchange(count, 0)));
      }
    });
    if (count > 0) visit(number, rows.Chunk(0, count));
  }

  void ExportWeight(int weight, absl::FunctionRef<void(const RowChunk&)> visit) override {
    ExportWhole(served_.weights[weight].table, spec_.weights[weight].rows, [&](Index, RowChunk chunk) {
      chunk.keys = {};
      visit(chunk);
    });
  }

  void Import(const RowChunk& chunk) override {
    if (chunk.weights.empty()) return;
    const int table = served_.weights[chunk.weights[0]].table;
    const std::span<const Key> keys = IsPlain(table) ? all_keys_[table] : chunk.keys;
    const auto wanted = [&](Key key) { return !IsWhole(table) || PlaceOf(table, key) >= 0; };
    const Index most = RowsIn(kBytesInCall, table) * std::ssize(lines_);
    for (auto first = keys.begin(); (first = std::find_if(first, keys.end(), wanted)) != keys.end();) {
      const auto last = std::find_if_not(first, first + std::min<Index>(most, keys.end() - first), wanted);
      ImportRows(chunk, {first, last}, first - keys.begin());
      first = last;
    }
  }

 private:
  bool IsPlain(int table) const { return table >= std::ssize(spec_.tables); }
  // Whether all its rows go to and fro in every step.
  bool IsWhole(int table) const { return IsPlain(table) || spec_.tables[table].dense; }
  Index PlaceOf(int table, Key key) const {
    return IsPlain(table) ? static_cast<Index>(key) : fitted_.vocabularies[table].index().Find(key);
  }
  const Route& RouteOf(size_t weight) const { return routes_[served_.weights[weight].table]; }

  Index RowsIn(Index bytes, int table) const {
    Index floats = 2;
    for (const int w : served_.tables[table].weights)
      floats += served_.weights[w].width + StateWidth(served_.weights[w]);
    return std::max<Index>(bytes / (floats * Index{sizeof(float)}), 1);
  }

  void RouteKeys(std::span<const TableKeys> keys) {
    for (int table = 0; table < std::ssize(spec_.tables); ++table) {
      if (!IsWhole(table)) routes_[table].Reset(keys[table].keys, static_cast<int>(lines_.size()));
    }
  }

  void SendToAll(const CallHeader& header, absl::FunctionRef<void(int, Packet&)> fill) {
    RemoteStore::Flush();
    for (int server = 0; server < std::ssize(lines_); ++server) {
      fill(server, lines_[server].Begin(header));
      lines_[server].Send();
    }
    awaited_ = true;
  }

  void ReceiveAll(absl::FunctionRef<void(int, PacketReader&)> take) {
    for (int server = 0; awaited_ && server < std::ssize(lines_); ++server) {
      PacketReader in = lines_[server].Receive();
      take(server, in);
    }
    awaited_ = false;
  }

  // Each call is sent before the last one's rows are visited, so that the server gathers while the trainer writes.
  // The lines are its own, so that tables can be exported side by side.
  void ForEachAnswer(int table, absl::FunctionRef<void(const RowChunk&)> visit) {
    {
      const std::lock_guard lock(mutex_);
      Flush();
    }
    CallHeader header;
    header.mutable_export_rows()->set_table(table);
    header.mutable_export_rows()->set_count(RowsIn(kBytesInCall, table));
    for (int server = 0; server < servers_.size(); ++server) {
      Line line(servers_, server);
      const auto ask = [&](Index first) {
        header.mutable_export_rows()->set_first(first);
        line.Begin(header);
        line.Send();
      };
      ask(0);
      for (Index done = 0, rows = 1; done < rows;) {
        PacketReader in = line.Receive();
        const RowChunk chunk = TakeChunk(in, served_, served_.tables[table].weights);
        done += std::ssize(chunk.keys);
        rows = line.answer().rows();
        if (done < rows) ask(done);
        visit(chunk);
      }
    }
  }

  void ExportWhole(int table, Index most_rows, absl::FunctionRef<void(Index, const RowChunk&)> visit) {
    const Index size = std::ssize(all_keys_[table]);
    GatheredRows rows(served_, served_.tables[table].weights, size);
    ForEachAnswer(table, [&](const RowChunk& chunk) {
      for (Index row = 0; row < std::ssize(chunk.keys); ++row) rows.Set(PlaceOf(table, chunk.keys[row]), chunk, row, 1);
    });
    for (Index first = 0; first < size; first += most_rows)
      visit(first / most_rows, rows.Chunk(first, std::min(most_rows, size - first)));
  }

  void ImportRows(const RowChunk& chunk, std::span<const Key> keys, Index first) {
    Route route;
    route.Reset(keys, static_cast<int>(lines_.size()));
    CallHeader header;
    header.mutable_import_rows()->mutable_weights()->Assign(chunk.weights.begin(), chunk.weights.end());
    SendToAll(header, [&](int server, Packet& out) {
      route.PutKeys(server, out);
      for (size_t i = 0; i < chunk.weights.size(); ++i) {
        const bool has_state = i < chunk.states.size() && chunk.states[i];
        route.PutPart(server, chunk.values[i].Rows(first, route.size()), out);
        route.PutPart(server, has_state ? chunk.states[i].Rows(first, route.size()) : ConstMatrix(), out);
      }
    });
  }

  Servers& servers_;
  Crew& crew_;
  const ModelSpec& spec_;
  const Fitted& fitted_;
  // Tables are numbered as in this.
  ModelSpec served_;
  bool asynchronous_;
  // Of the tables that go whole.
  std::vector<std::vector<Key>> all_keys_;
  std::vector<Route> routes_;
  std::vector<Line> lines_;
  // Every line has an answer on its way.
  bool awaited_ = false;
  std::uint64_t pushes_ = 0;
  // A checkpoint is written by several threads.
  std::mutex mutex_;
};

}  // namespace

std::unique_ptr<ParameterStore> MakeRemoteStore(Servers& servers, Crew& crew, const ModelSpec& spec,
                                                const Fitted& fitted, std::uint64_t seed, bool asynchronous) {
  proto::ShardSpec shard = DescribeShard(spec);
  shard.set_seed(seed);
  shard.set_asynchronous(asynchronous);
  return std::make_unique<RemoteStore>(servers, crew, spec, fitted, std::move(shard));
}

}  // namespace pt
