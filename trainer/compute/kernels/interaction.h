// Kernels over rows that hold several fields of one width side by side.
#pragma once

#include "trainer/compute/kernels/sparse.h"

namespace pt::kernels {

// A field's place in a grid with a row for each field of each example.
struct FieldPlace {
  PT_KERNEL FieldPlace(Index row, std::uint32_t count)
      : example(static_cast<std::uint32_t>(row) / count), field(row - example * count) {}
  Index example;
  Index field;
};

// The sum of each row's fields. The grid has a field's columns.
struct SumFields : EvenSegments {
  // Contiguous, with a row for each field of each example.
  ConstMatrix fields;
  Index count;
  Matrix out;
  PT_KERNEL Index Begin(Index row) const { return row * count; }
  PT_KERNEL const float* Entry(Index /*row*/, Index j) const { return fields.Row(j); }
  static PT_KERNEL float Term(const float* field, Index column) { return field[column]; }
  PT_KERNEL void Finish(Index row, Index column, float total) const { out(row, column) = total; }
};

// One field's gradient under FM: g (sum of the fields - this field).
struct FmGradient : Each {
  struct Field {
    const float* value;
    const float* sum;
    float gradient;
    Sink out;
  };
  ConstMatrix in;
  ConstMatrix sums;
  ConstMatrix gradient;
  std::uint32_t count;
  Sink out;
  PT_KERNEL Field At(Index field) const {
    const auto [row, number] = FieldPlace(field, count);
    const Index first = number * sums.columns;
    return {&in(row, first),
            sums.Row(row),
            gradient(row, 0),
            {{&out.out(row, first)}, {out.before ? &out.before(row, first) : nullptr}}};
  }
  PT_KERNEL void operator()(Field field, Index column) const {
    field.out.Put(0, column, field.gradient * (field.sum[column] - field.value[column]));
  }
};

// Each example's fields as columns: element k of field j goes to column j of the example's row k.
struct FieldsAsColumns : Each {
  ConstMatrix in;
  std::uint32_t width;
  Matrix out;
  PT_KERNEL GatherRows::Move At(Index row) const {
    const FieldPlace place(row, width);
    return {&in(place.example, place.field), out.Row(row)};
  }
  PT_KERNEL void operator()(GatherRows::Move move, Index column) const { move.to[column] = move.from[column * width]; }
};

// The dot products of all pairs of fields i > j, pair (i, j) at i (i - 1) / 2 + j. The grid has a row for each field i
// of each example, and the columns of `across`, so that no sum runs along a row.
struct FieldDots : EvenSegments {
  struct Field {
    const float* values;
    const float* across;
    Index first_entry;
    std::int32_t number;
    float* out;
  };
  ConstMatrix in;
  // From FieldsAsColumns.
  ConstMatrix across;
  Index width;
  std::uint32_t count;
  Matrix out;
  PT_KERNEL Index Begin(Index row) const { return row * width; }
  PT_KERNEL Field At(Index row) const {
    const auto [example, i] = FieldPlace(row, count);
    return {&in(example, i * width), across.Row(example * width), Begin(row), static_cast<std::int32_t>(i),
            out.Row(example) + i * (i - 1) / 2};
  }
  PT_KERNEL SparseProduct::Source Entry(const Field& field, Index j) const {
    return {field.across + (j - field.first_entry) * across.stride, field.values[j - field.first_entry]};
  }
  static PT_KERNEL float Term(SparseProduct::Source source, Index column) {
    return SparseProduct::Term(source, column);
  }
  static PT_KERNEL void Finish(const Field& field, Index column, float total) {
    if (static_cast<std::int32_t>(column) < field.number) field.out[column] = total;
  }
};

// Field i gets the sum over j of g(i, j) field j. The grid has a row for each field of each example.
struct FieldDotsGradient : EvenSegments {
  struct Field {
    const float* fields;
    const float* gradient;
    // What turns an entry's number into its place in `partners`.
    Index shift;
    float* out;
  };
  ConstMatrix in;
  ConstMatrix gradient;
  std::uint32_t count;
  // For each field i and each other field j: j's first column, and the pair's place.
  const std::int32_t* partners;
  // A row for each field of each example.
  Matrix out;
  PT_KERNEL Index Begin(Index row) const { return row * (count - 1); }
  PT_KERNEL Field At(Index row) const {
    const Index example = FieldPlace(row, count).example;
    return {in.Row(example), gradient.Row(example), Begin(example * count), out.Row(row)};
  }
  PT_KERNEL SparseProduct::Source Entry(const Field& field, Index j) const {
    const std::int32_t* partner = partners + 2 * (j - field.shift);
    return {field.fields + partner[0], field.gradient[partner[1]]};
  }
  static PT_KERNEL float Term(SparseProduct::Source source, Index column) {
    return SparseProduct::Term(source, column);
  }
  static PT_KERNEL void Finish(const Field& field, Index column, float total) { field.out[column] = total; }
};

}  // namespace pt::kernels
