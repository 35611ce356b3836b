#include "trainer/cluster/wire.h"

#include "trainer/base/parallel.h"

namespace pt {
namespace {

void CheckLedger(const ModelSpec& spec, const TableSpec& table) {
  const bool needed = table.admit_after > 0 || table.expire_after > 0;
  if (!needed && table.ledger < 0) return;
  if (table.ledger < 0 || table.ledger >= std::ssize(spec.tables)) throw MalformedPacket("a table lacks its ledger");
  const TableSpec& ledger = spec.tables[table.ledger];
  if (ledger.ledger >= 0 || ledger.weights.size() != 1 || spec.weights[ledger.weights[0]].width != 2) {
    throw MalformedPacket("a ledger has the wrong shape");
  }
}

}  // namespace

void StartPacket(const google::protobuf::Message& header, Packet& packet) {
  packet.Clear();
  const std::span<std::uint8_t> room = packet.PutRoom<std::uint8_t>(header.ByteSizeLong());
  header.SerializeWithCachedSizesToArray(room.data());
}

PacketReader OpenPacket(const Packet& packet, google::protobuf::Message& header) {
  PacketReader in(packet.view());
  const std::string_view bytes = in.TakeText();
  if (!header.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    throw MalformedPacket("its header is damaged");
  return in;
}

void CopyRows(ConstMatrix from, const std::int32_t* from_places, Matrix to, const std::int32_t* to_places) {
  constexpr Index kLeastValuesPerThread = 16 << 10;
  const Index rows = from_places != nullptr ? to.rows : from.rows;
  if (rows == 0 || from.columns == 0) return;
  const Index parts = ThreadsFor(rows * from.columns, kLeastValuesPerThread);
  ParallelForPinned(parts, [&](Index part) {
    const Index first = rows * part / parts;
    const Index end = rows * (part + 1) / parts;
    if (from_places == nullptr && to_places == nullptr && from.contiguous() && to.contiguous()) {
      std::copy_n(from.Row(first), (end - first) * from.columns, to.Row(first));
      return;
    }
    for (Index row = first; row < end; ++row) {
      std::copy_n(from.Row(from_places != nullptr ? from_places[row] : row), from.columns,
                  to.Row(to_places != nullptr ? to_places[row] : row));
    }
  });
}

void PutRows(ConstMatrix from, Packet& out, float factor, std::optional<std::span<const std::int32_t>> places) {
  const Index rows = !from ? 0 : places ? std::ssize(*places) : from.rows;
  const std::span<float> to = out.PutRoom<float>(rows * from.columns);
  if (to.empty()) return;
  CopyRows(from, places ? places->data() : nullptr, AsMatrix(to.data(), rows, from.columns), nullptr);
  if (factor == 1) return;
  for (float& value : to) value *= factor;
}

ConstMatrix TakeRows(PacketReader& in, Index rows, Index columns, bool optional) {
  const std::span<const float> values = in.TakeArray<float>();
  if (values.empty() && optional) return {};
  if (std::ssize(values) != rows * columns) {
    throw MalformedPacket(fmt::format("it has {} values for {} rows of width {}", values.size(), rows, columns));
  }
  return AsMatrix(values.data(), rows, columns);
}

void PutChunk(const RowChunk& chunk, Packet& out) {
  out.PutArray(chunk.keys);
  for (size_t i = 0; i < chunk.weights.size(); ++i) {
    PutRows(chunk.values[i], out);
    PutRows(chunk.states[i], out);
  }
}

RowChunk TakeChunk(PacketReader& in, const ModelSpec& spec, std::vector<int> weights) {
  RowChunk chunk{in.TakeArray<Key>(), std::move(weights)};
  for (const int w : chunk.weights) {
    const WeightSpec& weight = spec.weights[w];
    const Index rows = weight.table < 0 ? weight.rows : std::ssize(chunk.keys);
    chunk.values.push_back(TakeRows(in, rows, weight.width));
    chunk.states.push_back(TakeRows(in, rows, StateWidth(weight), /*optional=*/true));
  }
  in.RequireEnd();
  return chunk;
}

proto::ShardSpec DescribeShard(const ModelSpec& spec) {
  proto::ShardSpec shard;
  shard.set_clip_norm(spec.clip_norm);
  for (const TableSpec& table : spec.tables) {
    proto::ShardSpec::Table& entry = *shard.add_tables();
    entry.set_name(table.name);
    entry.set_admit_after(table.admit_after);
    entry.set_expire_after(table.expire_after);
    entry.set_ledger(table.ledger);
  }
  for (const WeightSpec& weight : spec.weights) {
    if (weight.table < 0) shard.add_tables()->set_name(weight.name);
    proto::ShardSpec::Weight& entry = *shard.add_weights();
    entry.set_name(weight.name);
    entry.set_layer(weight.layer);
    entry.set_table(weight.table < 0 ? shard.tables_size() - 1 : weight.table);
    entry.set_width(weight.width);
    *entry.mutable_init() = weight.init;
    *entry.mutable_update() = weight.update;
    entry.set_statistic(weight.statistic);
  }
  return shard;
}

ModelSpec ShardModel(const proto::ShardSpec& shard) {
  constexpr Index kWidest = Index{1} << 26;
  ModelSpec spec = {.clip_norm = shard.clip_norm()};
  for (const auto& table : shard.tables()) {
    spec.tables.push_back({.name = table.name(),
                           .admit_after = table.admit_after(),
                           .expire_after = table.expire_after(),
                           .ledger = table.ledger()});
  }
  for (const auto& weight : shard.weights()) {
    if (weight.table() >= spec.tables.size() || weight.width() == 0 || weight.width() > kWidest) {
      throw MalformedPacket("a weight has no table, or an impossible width");
    }
    spec.tables[weight.table()].weights.push_back(static_cast<int>(spec.weights.size()));
    spec.weights.push_back({.name = weight.name(),
                            .layer = weight.layer(),
                            .table = static_cast<int>(weight.table()),
                            .width = weight.width(),
                            .init = weight.init(),
                            .update = weight.update(),
                            .statistic = weight.statistic()});
  }
  for (const TableSpec& table : spec.tables) CheckLedger(spec, table);
  return spec;
}

}  // namespace pt
