#include "trainer/compute/sparse_matrix.h"

#include <numeric>

namespace pt {

void SparseMatrix::Clear(Index column_count) {
  columns = column_count;
  offsets.assign(1, 0);
  indices.clear();
  values.clear();
}

void SparseMatrix::FindOwners() {
  // A running sum of marks at the rows' starts: a loop over each row would mispredict at every row's end.
  owners.assign(entries() + 1, 0);
  for (Index row = 1; row < rows(); ++row) ++owners[offsets[row]];
  owners.pop_back();
  std::partial_sum(owners.begin(), owners.end(), owners.begin());
}

void SparseMatrix::Transpose() {
  FindOwners();
  const auto count = static_cast<std::int32_t>(entries());
  // A counting sort. The counts sit two places up, so that placing the entries leaves each offset where it belongs.
  column_offsets.assign(columns + 2, 0);
  for (const std::int32_t column : indices) ++column_offsets[column + 2];
  std::partial_sum(column_offsets.begin(), column_offsets.end(), column_offsets.begin());
  column_entries.resize(count);
  for (std::int32_t entry = 0; entry < count; ++entry) column_entries[column_offsets[indices[entry] + 1]++] = entry;
  column_offsets.pop_back();
}

}  // namespace pt
