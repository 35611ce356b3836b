#pragma once

#include <vector>

#include "trainer/base/types.h"

namespace pt {

// Compressed sparse rows on the host. Lookups, pooling, graph edges and reorderings are all products with one of these,
// and their gradients are products with its transpose.
struct SparseMatrix {
  Index columns = 0;
  // Row r holds the entries offsets[r] to offsets[r + 1].
  std::vector<std::int32_t> offsets = {0};
  // Each entry's column. A row may repeat a column.
  std::vector<std::int32_t> indices;
  // Each entry's value, or nothing if all are 1.
  std::vector<float> values;

  // Filled by Transpose: each entry's row, and for each column its entries in rising order.
  std::vector<std::int32_t> owners;
  std::vector<std::int32_t> column_offsets;
  std::vector<std::int32_t> column_entries;

  Index rows() const { return std::ssize(offsets) - 1; }
  Index entries() const { return std::ssize(indices); }
  Index Length(Index row) const { return offsets[row + 1] - offsets[row]; }

  // Leaves no rows, and keeps the memory.
  void Clear(Index column_count);
  void Add(Index column) { indices.push_back(static_cast<std::int32_t>(column)); }
  void Add(Index column, float value) {
    Add(column);
    values.push_back(value);
  }
  void EndRow() { offsets.push_back(static_cast<std::int32_t>(indices.size())); }
  void Transpose();
  // The part of that which products with the matrix itself may need.
  void FindOwners();
};

}  // namespace pt
