#include "trainer/ops/interaction.h"

#include "trainer/compute/launch.h"
#include "trainer/ops/shape.h"
#include "trainer/ops/tiles.h"

namespace pt {
namespace {

// A tile of examples at a time, so that their transposed fields stay in the cache.
void LaunchFieldDots(Tape& tape, ConstMatrix x, Index width, Matrix dots) {
  constexpr Index kLanes = 16;
  Device& device = tape.device();
  const Index count = x.columns / width;
  const Index padded = (count - 1 + kLanes - 1) / kLanes * kLanes;
  const Tiles tiles(device, width * padded, x.rows);
  const Matrix rooms = tape.New(tiles.lanes() * tiles.size() * width, padded);
  device.RunLanes([&](Index lane) {
    const Matrix room = rooms.Rows(lane * tiles.size() * width, std::min(tiles.size(), x.rows) * width);
    const Matrix padding = room.Columns(count - 1, padded - (count - 1));
    Launch(device, padding, kernels::Fill{.value = 0, .out = padding});
    tiles.ForLane(lane, [&](Tiles::Tile tile) {
      const ConstMatrix in = x.Rows(tile.first, tile.size);
      Launch(device, tile.size * width, count - 1,
             kernels::FieldsAsColumns{.in = in, .width = static_cast<std::uint32_t>(width), .out = room});
      Launch(device, tile.size * count, padded,
             kernels::FieldDots{.in = in,
                                .across = room,
                                .width = width,
                                .count = static_cast<std::uint32_t>(count),
                                .out = dots.Rows(tile.first, tile.size)});
    });
  });
}

}  // namespace

// (|sum of the fields|^2 - sum of |field|^2) / 2
Value FactorizationMachine(Tape& tape, Value x, Index width) {
  Device& device = tape.device();
  const Index count = x->columns() / width;
  const Matrix in = Contiguous(tape, x->value);
  const Matrix sums = tape.New(x->rows(), width);
  const Matrix squares = tape.New(x->rows(), 2);
  Launch(device, sums,
         kernels::SumFields{.fields = AsMatrix(in.data, in.rows * count, width), .count = count, .out = sums});
  Launch(device, sums, kernels::RowDot{.a = sums, .b = sums, .out = {squares.Columns(0, 1)}});
  Launch(device, in, kernels::RowDot{.a = in, .b = in, .out = {squares.Columns(1, 1)}});
  Value y = tape.Result(x->rows(), 1, {x});
  Launch(device, y->value, kernels::Scale{.in = squares.Columns(0, 1), .factor = 0.5F, .out = {y->value}});
  Launch(device, y->value, kernels::Scale{.in = squares.Columns(1, 1), .factor = -0.5F, .out = {y->value, y->value}});
  tape.OnBackward(y, [=, &tape] {
    Launch(tape.device(), in.rows * count, width,
           kernels::FmGradient{.in = in,
                               .sums = sums,
                               .gradient = y->gradient,
                               .count = static_cast<std::uint32_t>(count),
                               .out = tape.SinkOf(x)});
  });
  return y;
}

Value FieldDots(Tape& tape, Value x, Index width) {
  const auto count = static_cast<std::int32_t>(x->columns() / width);
  const Index pair_count = Index{count} * (count - 1) / 2;
  const auto partners = tape.NewOnHost<std::int32_t>(4 * pair_count);
  auto partner = partners.begin();
  for (std::int32_t i = 0; i < count; ++i) {
    for (std::int32_t j = 0; j < count; ++j) {
      if (j == i) continue;
      *partner++ = static_cast<std::int32_t>(j * width);
      *partner++ = std::max(i, j) * (std::max(i, j) - 1) / 2 + std::min(i, j);
    }
  }
  Value y = tape.Result(x->rows(), pair_count, {x});
  LaunchFieldDots(tape, x->value, width, y->value);
  tape.OnBackward(y, [=, &tape] {
    const Matrix fields = tape.New(x->rows() * count, width);
    Launch(tape.device(), fields,
           kernels::FieldDotsGradient{.in = x->value,
                                      .gradient = y->gradient,
                                      .count = static_cast<std::uint32_t>(count),
                                      .partners = tape.Upload(partners),
                                      .out = fields});
    tape.AddGradient(x, AsMatrix(fields.data, x->rows(), x->columns()), false);
  });
  return y;
}

}  // namespace pt
