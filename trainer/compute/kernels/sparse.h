#pragma once

#include "trainer/compute/kernels/form.h"

namespace pt::kernels {

// A sparse matrix on a device. Any array may be null, and then stands for 0, 1, 2, ... (or all ones, for the values).
struct SparseRows {
  // Row r has the entries numbered entries[offsets[r]] to entries[offsets[r + 1] - 1].
  const std::int32_t* offsets = nullptr;
  const std::int32_t* entries = nullptr;
  // By entry.
  const std::int32_t* indices = nullptr;
  const float* values = nullptr;
  // The row that counts as row 0.
  Index first_row = 0;

  PT_KERNEL Index Begin(Index row) const { return offsets != nullptr ? offsets[first_row + row] : first_row + row; }
};

// out = sparse * in
struct SparseProduct : SegmentReduction<> {
  struct Source {
    const float* row;
    float factor;
  };
  SparseRows sparse;
  ConstMatrix in;
  Sink out;
  PT_KERNEL Index Begin(Index row) const { return sparse.Begin(row); }
  PT_KERNEL Source Entry(Index /*row*/, Index j) const {
    const Index entry = sparse.entries != nullptr ? sparse.entries[j] : j;
    return {in.Row(sparse.indices != nullptr ? sparse.indices[entry] : entry),
            sparse.values != nullptr ? sparse.values[entry] : 1.0F};
  }
  static PT_KERNEL float Term(Source source, Index column) { return source.factor * source.row[column]; }
  PT_KERNEL void Finish(Index row, Index column, float total) const { out.Put(row, column, total); }
};

// For each entry (r, c) of a sparse matrix, the dot product of row r of `a` and row c of `b`.
struct PairDot : RowReduction<> {
  struct Pair {
    Index entry;
    const float* a;
    const float* b;
  };
  const std::int32_t* owners;
  const std::int32_t* indices;
  ConstMatrix a;
  ConstMatrix b;
  Sink out;
  PT_KERNEL Pair At(Index entry) const { return {entry, a.Row(owners[entry]), b.Row(indices[entry])}; }
  static PT_KERNEL float Term(Pair pair, Index column) { return pair.a[column] * pair.b[column]; }
  PT_KERNEL void Finish(Pair pair, float total) const { out.Put(pair.entry, 0, total); }
};

// Asks for a row of `columns` floats to be brought into the cache. For writing, other cores give it up meanwhile.
template <bool kForWriting = false>
PT_INLINED inline void PrefetchRow(const float* row, Index columns) {
  constexpr Index kFloatsInLine = 16;
  for (Index column = 0; column < columns; column += kFloatsInLine) __builtin_prefetch(row + column, kForWriting);
  __builtin_prefetch(row + columns - 1, kForWriting);
}

// Row r of `out` is row rows[r] of `in`, or zeros if that is negative.
struct GatherRows : Each {
  struct Move {
    const float* from;
    float* to;
  };
  ConstMatrix in;
  const std::int32_t* rows;
  Matrix out;
  PT_INLINED void Prefetch(Index row) const {
    if (rows[row] >= 0) PrefetchRow(in.Row(rows[row]), in.columns);
  }
  PT_KERNEL Move At(Index row) const { return {rows[row] < 0 ? nullptr : in.Row(rows[row]), out.Row(row)}; }
  PT_KERNEL void operator()(Move move, Index column) const {
    move.to[column] = move.from != nullptr ? move.from[column] : 0.0F;
  }
};

// Adds row r of `in` to row rows[r] of `out`, unless that is negative. The rows are distinct.
struct AddToRows : Each {
  ConstMatrix in;
  const std::int32_t* rows;
  Matrix out;
  PT_KERNEL GatherRows::Move At(Index row) const { return {in.Row(row), rows[row] < 0 ? nullptr : out.Row(rows[row])}; }
  PT_KERNEL void operator()(GatherRows::Move move, Index column) const {
    if (move.to != nullptr) move.to[column] += move.from[column];
  }
};

// The greatest of each segment's rows, or 0 if it has none.
struct SegmentMax : SegmentReduction<Greatest> {
  const std::int32_t* offsets;
  ConstMatrix in;
  Matrix out;
  PT_KERNEL Index Begin(Index row) const { return offsets[row]; }
  PT_KERNEL const float* Entry(Index /*row*/, Index j) const { return in.Row(j); }
  static PT_KERNEL float Term(const float* row, Index column) { return row[column]; }
  PT_KERNEL void Finish(Index row, Index column, float most) const { out(row, column) = most == -kInfinity ? 0 : most; }
};

// 1 where a row holds its segment's greatest value.
struct IsSegmentMax : Each {
  const std::int32_t* owners;
  ConstMatrix in;
  ConstMatrix most;
  Matrix out;
  PT_KERNEL void operator()(Index row, Index column) const {
    out(row, column) = in(row, column) == most(owners[row], column) ? 1.0F : 0.0F;
  }
};

// e^(in - the segment's greatest)
struct SegmentExp : Each {
  const std::int32_t* owners;
  ConstMatrix in;
  ConstMatrix most;
  Matrix out;
  PT_KERNEL void operator()(Index row, Index column) const {
    out(row, column) = Exp(in(row, column) - most(owners[row], column));
  }
};

// Divides each row by its segment's total, in place.
struct SegmentShare : Each {
  const std::int32_t* owners;
  ConstMatrix totals;
  Matrix values;
  PT_KERNEL void operator()(Index row, Index column) const { values(row, column) /= totals(owners[row], column); }
};

// y (g - mean), where `means` holds each segment's sum of y g.
struct SegmentSoftmaxGradient : Each {
  const std::int32_t* owners;
  ConstMatrix shares;
  ConstMatrix gradient;
  ConstMatrix means;
  Sink out;
  PT_KERNEL void operator()(Index row, Index column) const {
    out.Put(row, column, shares(row, column) * (gradient(row, column) - means(owners[row], column)));
  }
};

}  // namespace pt::kernels
