// The forward pass keeps e = exp(score - the tile's greatest). The gradient of the scores is then e times one factor
// for each row and tile, and that factor can go on the narrow side of each product, so the scores are not visited
// again.
#include "trainer/ops/linear.h"
#include "trainer/ops/tiles.h"
#include "trainer/ops/wide.h"

namespace pt {
namespace {

// T is the type that products take.
template <typename T>
struct WideLogSum {
  Value x;
  Value classes;
  Value bias;
  Value y;
  Tiles tiles;
  MatrixOf<T> class_operand;
  // Tile after tile, or if no gradient will need them, one tile for each lane.
  T* exponentials;
  // A row for each tile.
  Matrix mosts;

  MatrixOf<T> Exponentials(const Tiles::Tile& tile, Index lane) const {
    return AsMatrix(exponentials + (y->needs_gradient ? tile.first : lane * tiles.size()) * x->rows(), x->rows(),
                    tile.size);
  }

  void Forward(Tape& tape, const Exclusion& exclusion) const {
    Device& device = tape.device();
    const Index rows = x->rows();
    const Operand in = ForProduct(tape, x);
    const Matrix totals = tape.New(tiles.count(), rows);
    const Matrix scratch = tape.New(tiles.lanes(), rows * tiles.size());
    device.RunLanes([&](Index lane) {
      tiles.ForLane(lane, [&](const Tiles::Tile& tile) {
        const MatrixOf<T> part = class_operand.Rows(tile.first, tile.size);
        if constexpr (std::is_same_v<T, Half>) {
          Launch(device, part, kernels::Convert<T>{.in = classes->value.Rows(tile.first, tile.size), .out = part});
        }
        const Matrix scores = AsMatrix(scratch.Row(lane), rows, tile.size);
        const Matrix most = AsMatrix(mosts.Row(tile.number), rows, 1);
        ScoreTile(device, in, part, bias != nullptr ? bias->value.data + tile.first : nullptr, scores);
        exclusion.Apply(device, scores, tile.first);
        Launch(device, scores, kernels::RowMax{.in = scores, .out = most});
        Launch(device, scores,
               kernels::RowExp<T>{.in = scores,
                                  .most = most,
                                  .out = Exponentials(tile, lane),
                                  .totals = AsMatrix(totals.Row(tile.number), rows, 1)});
      });
    });
    JoinTiles(tape, mosts, totals, y->value.data);
  }

  void Backward(Tape& tape) const {
    Device& device = tape.device();
    const Index rows = x->rows();
    const Index width = x->columns();
    const Matrix factors = tape.New(tiles.count(), rows);
    Launch(device, factors,
           kernels::TileFactors{.mosts = mosts, .log_sums = y->value.data, .gradient = y->gradient, .out = factors});
    const bool add = static_cast<bool>(classes->gradient);
    const Matrix of_classes = !classes->needs_gradient ? Matrix()
                              : add                    ? tape.Accumulator(classes)
                                                       : tape.SinkOf(classes).out;
    const Matrix of_bias = NeedsGradient(bias) ? tape.Accumulator(bias) : Matrix();
    // Each of these has a block for each lane.
    const MatrixOf<T> scaled = tape.New<T>(tiles.lanes() * rows, width);
    const Matrix of_tile = tape.New(tiles.lanes() * rows, width);
    const Matrix of_lane = tape.Filled(tiles.lanes() * rows, width, 0);
    device.RunLanes([&](Index lane) {
      const auto own = [&](auto blocks) { return blocks.Rows(lane * rows, rows); };
      tiles.ForLane(lane, [&](const Tiles::Tile& tile) {
        const MatrixOf<T> e = Exponentials(tile, lane);
        float* factor = factors.Row(tile.number);
        if (x->needs_gradient) {
          device.Product(e, class_operand.Rows(tile.first, tile.size), own(of_tile), false);
          Launch(device, x->value,
                 kernels::ScaleRows{
                     .in = own(of_tile), .factors = AsMatrix(factor, rows, 1), .out = {own(of_lane), own(of_lane)}});
        }
        if (of_classes) {
          Launch(device, x->value, kernels::ScaleRowsTo<T>{.in = x->value, .factors = factor, .out = own(scaled)});
          device.Product(Operand(e).Transposed(), own(scaled), of_classes.Rows(tile.first, tile.size), add);
        }
        if (of_bias) {
          const Matrix place = of_bias.Columns(tile.first, tile.size);
          Launch(device, e, kernels::WeightedColumnSum<T>{.in = e, .factors = factor, .out = {place, place}});
        }
      });
    });
    for (Index lane = 0; lane < tiles.lanes(); ++lane) tape.AddGradient(x, of_lane.Rows(lane * rows, rows), false);
  }
};

template <typename T>
Value RecordWideLogSum(Tape& tape, Value x, Value classes, Value bias, const Exclusion& exclusion,
                       MatrixOf<T> class_operand) {
  const Tiles tiles(tape.device(), x->rows(), classes->rows());
  Value y = tape.Result(x->rows(), 1, {x, classes, bias});
  const Index kept = y->needs_gradient ? classes->rows() : tiles.lanes() * tiles.size();
  const WideLogSum<T> sum{
      x, classes, bias, y, tiles, class_operand, tape.New<T>(x->rows(), kept).data, tape.New(tiles.count(), x->rows())};
  sum.Forward(tape, exclusion);
  tape.OnBackward(sum.y, [sum, &tape] { sum.Backward(tape); });
  return sum.y;
}

}  // namespace

Value WideLogSumExp(Tape& tape, Value x, Value classes, Value bias, const Exclusion& exclusion) {
  if (classes->rows() == 0) return tape.Wrap(tape.Filled(x->rows(), 1, kernels::kExcludedScore), false);
  if (!tape.bf16()) return RecordWideLogSum(tape, x, classes, bias, exclusion, classes->value);
  return RecordWideLogSum(tape, x, classes, bias, exclusion, tape.New<Half>(classes->rows(), classes->columns()));
}

}  // namespace pt
