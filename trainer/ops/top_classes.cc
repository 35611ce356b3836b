#include <optional>

#include "trainer/base/error.h"
#include "trainer/ops/best_heap.h"
#include "trainer/ops/sieve.h"

namespace pt {
namespace {

void TurnToShares(Tape& tape, ConstMatrix mosts, ConstMatrix totals, MatrixOf<Ranked> top) {
  const Matrix on_device = tape.New(top.rows, 1);
  JoinTiles(tape, mosts, totals, on_device.data);
  const std::span<const float> log_sums = tape.Download(on_device);
  for (Index row = 0; row < top.rows; ++row) {
    for (Ranked& ranked : std::span(top.Row(row), top.columns))
      ranked.score = std::min(1.0F, std::exp(ranked.score - log_sums[row]));
  }
}

}  // namespace

MatrixOf<Ranked> TopClasses(Tape& tape, Value x, Value classes, Value bias, Index k, bool softmax) {
  Device& device = tape.device();
  const Index rows = x->rows();
  k = std::min(k, classes->rows());
  // A row needs a heap for each lane that sees it, and each heap takes in its own scores. So with enough rows, the
  // lanes divide those and not the classes.
  constexpr Index kLeastRows = 256;
  const Index lanes = device.lanes();
  const Index bands = rows >= kLeastRows * lanes ? lanes : 1;
  const Index band_rows = (rows + bands - 1) / bands;
  const Tiles tiles(device, band_rows, classes->rows());
  const std::span<Ranked> memory = tape.NewOnHost<Ranked>(rows * (lanes / bands) * k);
  std::ranges::fill(memory, Ranked{-kernels::kInfinity, -1});
  const MatrixOf<Ranked> heaps = AsMatrix(memory.data(), rows, lanes / bands * k);
  // A tile's scores, and after them each row's greatest.
  const Matrix scratch = tape.New(lanes, band_rows * (tiles.size() + 1));
  const Matrix on_host = device.is_host()
                             ? scratch
                             : AsMatrix(tape.NewOnHost<float>(scratch.size()).data(), scratch.rows, scratch.columns);
  const Matrix mosts = tape.New(softmax ? tiles.count() : 0, rows);
  const Matrix totals = tape.New(mosts.rows, rows);

  // A softmax needs every score in f32.
  std::optional<Sieve> sieve;
  if (!softmax && Sieve::Pays(device, x, classes, k)) sieve.emplace(tape, x, classes, bias, tiles);
  device.RunLanes([&](Index lane) {
    const Index first = rows * (lane % bands) / bands;
    const Index count = rows * (lane % bands + 1) / bands - first;
    const MatrixOf<Ranked> own_heaps = heaps.Rows(first, count).Columns(lane / bands * k, k);
    const auto rank = [&](const Tiles::Tile& tile) {
      const Matrix scores = AsMatrix(scratch.Row(lane), count, tile.size);
      const Matrix most = AsMatrix(scores.data + scores.size(), count, 1);
      if (sieve) return sieve->Offer(lane, first, tile, scores, most, own_heaps);
      ScoreTile(device, x->value.Rows(first, count), classes->value.Rows(tile.first, tile.size),
                bias != nullptr ? bias->value.data + tile.first : nullptr, scores);
      Launch(device, scores, kernels::RowMax{.in = scores, .out = most});
      if (!device.is_host()) device.CopyOut(on_host.Row(lane), scores.data, (scores.size() + count) * sizeof(float));
      for (Index row = 0; row < count; ++row) {
        const std::span heap(own_heaps.Row(row), k);
        if (on_host(lane, scores.size() + row) <= heap.front().score) continue;
        const std::span found(&on_host(lane, row * tile.size), tile.size);
        ForEachAbove(found, heap.front().score, [&](Index i) {
          Offer(heap, {found[i], static_cast<std::int32_t>(tile.first + i)});
        });
      }
      if (!softmax) return;
      const auto own = [&](Matrix of_tiles) { return AsMatrix(&of_tiles(tile.number, first), count, 1); };
      Launch(device, most, kernels::Convert<float>{.in = most, .out = own(mosts)});
      Launch(device, scores, kernels::RowExp<float>{.in = scores, .most = most, .out = scores, .totals = own(totals)});
    };
    for (Index part = 0; part < bands; ++part) tiles.ForLane(lane / bands + part, rank);
  });
  if (k == 0) return heaps.Columns(0, 0);
  device.RunLanes([&](Index lane) {
    for (Index row = rows * lane / lanes; row < rows * (lane + 1) / lanes; ++row) {
      std::partial_sort(heaps.Row(row), heaps.Row(row) + k, heaps.Row(row + 1), kRanksBefore);
      if (heaps(row, k - 1).place < 0)
        throw Error("the classes cannot be ranked, because an example's scores are not finite.");
    }
  });
  if (softmax) TurnToShares(tape, mosts, totals, heaps.Columns(0, k));
  return heaps.Columns(0, k);
}

}  // namespace pt
