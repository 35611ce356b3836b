#pragma once

#include <algorithm>

#include "trainer/compute/launch.h"
#include "trainer/ops/tape.h"

namespace pt {

// Cuts the classes of a wide product, or other items of `rows` values each, into tiles, and gives each of the device's
// lanes a run of them.
class Tiles {
 public:
  struct Tile {
    Index number;
    Index first;
    Index size;
  };

  Tiles(const Device& device, Index rows, Index classes) : classes_(classes), lanes_(device.lanes()) {
    constexpr Index kUnit = 64;
    const Index fitting = std::max(device.tile_values() / std::max<Index>(rows, 1) / kUnit, Index{2}) * kUnit;
    const Index rounds = std::max<Index>((classes + lanes_ * fitting - 1) / (lanes_ * fitting), 1);
    size_ = std::max<Index>((classes + lanes_ * rounds * kUnit - 1) / (lanes_ * rounds * kUnit), 1) * kUnit;
    count_ = (classes + size_ - 1) / size_;
  }

  Index count() const { return count_; }
  Index size() const { return size_; }
  Index lanes() const { return lanes_; }

  template <typename Visit>
  void ForLane(Index lane, const Visit& visit) const {
    for (Index number = count_ * lane / lanes_; number < count_ * (lane + 1) / lanes_; ++number) {
      visit(Tile{number, number * size_, std::min(size_, classes_ - number * size_)});
    }
  }

 private:
  Index classes_;
  Index lanes_;
  Index size_;
  Index count_;
};

// out = x classes^T + bias, where the bias may be null.
inline void ScoreTile(Device& device, const Operand& x, const Operand& classes, const float* bias, Matrix out) {
  device.Product(x, classes.Transposed(), out, false);
  if (bias != nullptr) Launch(device, out, kernels::Activate<kernels::Identity>{.in = out, .bias = bias, .out = out});
}

// Each row's ln of the sum of e^score. `mosts` and `totals` have a row for each tile, with the results of RowMax and
// RowExp.
inline void JoinTiles(Tape& tape, ConstMatrix mosts, ConstMatrix totals, float* out) {
  const Matrix greatest = tape.New(1, mosts.columns);
  const std::span<std::int32_t> one_segment = tape.NewOnHost<std::int32_t>(2);
  one_segment[1] = static_cast<std::int32_t>(mosts.rows);
  Launch(tape.device(), greatest,
         kernels::SegmentMax{.offsets = tape.Upload(one_segment), .in = mosts, .out = greatest});
  Launch(tape.device(), mosts.columns, mosts.rows,
         kernels::JoinTiles{.mosts = mosts, .totals = totals, .greatest = greatest.data, .out = out});
}

}  // namespace pt
