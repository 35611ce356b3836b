#include "trainer/ops/sieve.h"

#include <cmath>

#include "trainer/ops/best_heap.h"

namespace pt {

bool Sieve::Pays(const Device& device, Value x, Value classes, Index k) {
  // With less, rounding the classes, comparing the scores or scoring some twice costs more than the product saves.
  constexpr Index kLeastRows = 64;
  constexpr Index kLeastWidth = 32;
  constexpr Index kLeastClassesForEachBest = 256;
  return device.is_host() && device.has_bf16() && x->rows() >= kLeastRows && x->columns() >= kLeastWidth &&
         classes->rows() >= kLeastClassesForEachBest * std::max<Index>(k, 16);
}

Sieve::Sieve(Tape& tape, Value x, Value classes, Value bias, const Tiles& tiles)
    : device_(tape.device()),
      x_(x->value),
      classes_(classes->value),
      bias_(bias != nullptr ? bias->value.data : nullptr),
      tile_size_(tiles.size()),
      rounded_x_(tape.New<Half>(x_.rows, x_.columns)),
      errors_(tape.New(x_.rows, 1)),
      rounded_classes_(tape.New<Half>(tiles.lanes() * tile_size_, x_.columns)),
      squares_(tape.New(rounded_classes_.rows, 1)) {
  Launch(device_, x_, kernels::Convert<Half>{.in = x_, .out = rounded_x_});
  Launch(device_, x_, kernels::RowDot{.a = x_, .b = x_, .out = {errors_}});
  // Each factor of a term is within 2^-8 of itself, and each addition of either sum within 2^-24. The terms' sizes add
  // up to no more than the product of the two lengths.
  const float share = 0x1p-7F + 0x1p-15F + static_cast<float>(x_.columns) * 0x1p-22F;
  for (Index row = 0; row < x_.rows; ++row) errors_(row, 0) = share * std::sqrt(errors_(row, 0));
}

void Sieve::Offer(Index lane, Index first, const Tiles::Tile& tile, Matrix scores, Matrix most,
                  MatrixOf<Ranked> heaps) const {
  const ConstMatrix part = classes_.Rows(tile.first, tile.size);
  const MatrixOf<Half> rounded = rounded_classes_.Rows(lane * tile_size_, tile.size);
  const Matrix squares = squares_.Rows(lane * tile_size_, tile.size);
  Launch(device_, part, kernels::Convert<Half>{.in = part, .out = rounded});
  Launch(device_, part, kernels::RowDot{.a = part, .b = part, .out = {squares}});
  const float longest = std::sqrt(*std::max_element(squares.data, squares.data + tile.size));
  ScoreTile(device_, rounded_x_.Rows(first, heaps.rows), rounded, bias_ != nullptr ? bias_ + tile.first : nullptr,
            scores);
  Launch(device_, scores, kernels::RowMax{.in = scores, .out = most});

  thread_local std::vector<std::int32_t> rows;
  thread_local std::vector<std::int32_t> places;
  rows.clear();
  places.clear();
  for (Index row = 0; row < heaps.rows; ++row) {
    const float worst = heaps(row, 0).score;
    // The last term is for the rounding of adding the bias.
    const float floor = worst - errors_(first + row, 0) * longest - 0x1p-21F * std::abs(worst);
    if (most(row, 0) <= floor) continue;
    ForEachAbove(std::span(scores.Row(row), tile.size), floor, [&](Index i) {
      rows.push_back(static_cast<std::int32_t>(row));
      places.push_back(static_cast<std::int32_t>(tile.first + i));
    });
  }

  const Matrix exact = AsMatrix(scores.data, std::ssize(rows), 1);
  Launch(device_, exact.rows, x_.columns,
         kernels::PairDot{.owners = rows.data(),
                          .indices = places.data(),
                          .a = x_.Rows(first, heaps.rows),
                          .b = classes_,
                          .out = {exact}});
  for (Index i = 0; i < exact.rows; ++i) {
    pt::Offer(std::span(heaps.Row(rows[i]), heaps.columns),
              {exact(i, 0) + (bias_ != nullptr ? bias_[places[i]] : 0), places[i]});
  }
}

}  // namespace pt
