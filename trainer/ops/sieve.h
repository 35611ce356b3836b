#pragma once

#include "trainer/ops/tiles.h"
#include "trainer/ops/wide.h"

namespace pt {

// Finds the best classes as f32 scores rank them, but sooner. It scores a tile in bf16, and then in f32 just
// those classes that the rounding could have kept out of a heap. It works on the host.
class Sieve {
 public:
  static bool Pays(const Device& device, Value x, Value classes, Index k);

  Sieve(Tape& tape, Value x, Value classes, Value bias, const Tiles& tiles);

  // Offers a tile to `heaps`, which are those of the rows from `first`. `scores` and `most` are scratch.
  void Offer(Index lane, Index first, const Tiles::Tile& tile, Matrix scores, Matrix most,
             MatrixOf<Ranked> heaps) const;

 private:
  Device& device_;
  ConstMatrix x_;
  ConstMatrix classes_;
  const float* bias_;
  Index tile_size_;
  MatrixOf<Half> rounded_x_;
  // By row: the most that rounding can move its score for a class of length 1.
  Matrix errors_;
  // Each has a tile's rows for each lane.
  MatrixOf<Half> rounded_classes_;
  Matrix squares_;
};

}  // namespace pt
