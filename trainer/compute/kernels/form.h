// A kernel is a functor that derives from one of the forms below. Each device has one launcher for each form, which
// runs the functor over a grid of rows and columns, in any order.
//
// A kernel may also have:
//   At(row)          computed once a row, and passed to the other members in place of the row's number;
//   Prefetch(row)    called on the CPU some rows ahead.
#pragma once

#include "trainer/compute/kernels/math.h"
#include "trainer/compute/matrix.h"

namespace pt::kernels {

struct Sum {
  static constexpr float kIdentity = 0;
  static PT_KERNEL float Combine(float a, float b) { return a + b; }
};

struct Greatest {
  static constexpr float kIdentity = -kInfinity;
  static PT_KERNEL float Combine(float a, float b) { return Max(a, b); }
};

// operator()(row, column)
struct Each {};

// Finish(row, the reduction of Term(row, column) over the columns). If there is an Apply(row, column, value), it is
// then called for each column with the value that Finish returned.
template <typename Op = Sum>
struct RowReduction {
  using Reduction = Op;
};

// Finish(column, the sum of Term(row, column) over the rows).
struct ColumnSum {};

// Finish(row, column, the reduction of Term(Entry(row, j), column) over j from Begin(row) to Begin(row + 1)). Begin
// always gets a row's number.
template <typename Op = Sum>
struct SegmentReduction {
  using Reduction = Op;
};

// A SegmentReduction whose segments all have one length.
struct EvenSegments : SegmentReduction<> {};

template <typename K>
concept ReducesRows = __is_base_of(RowReduction<typename K::Reduction>, K);
template <typename K>
concept ReducesSegments = __is_base_of(SegmentReduction<typename K::Reduction>, K);
template <typename K>
concept HasEvenSegments = __is_base_of(EvenSegments, K);
template <typename K>
concept SumsColumns = __is_base_of(ColumnSum, K);
template <typename K>
concept HasApply = requires {
  &K::Apply;
};
template <typename K>
concept HasAt = requires {
  &K::At;
};

template <typename K>
PT_KERNEL auto RowOf(const K& kernel, Index row) {
  if constexpr (HasAt<K>) {
    return kernel.At(row);
  } else {
    return row;
  }
}

// Where a gradient goes: `out` becomes what is put, plus `before` if there is one. The two may be the same memory.
struct Sink {
  Matrix out;
  ConstMatrix before;

  PT_KERNEL void Put(Index row, Index column, float value) const {
    out(row, column) = before ? before(row, column) + value : value;
  }
};

}  // namespace pt::kernels
