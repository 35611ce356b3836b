#pragma once

#include "trainer/base/key_index.h"
#include "trainer/params/optimizer.h"

namespace pt {

// A store whose rows are in this process's memory, open to the code that serves, replicates or prunes them.
class InProcessStore : public ParameterStore {
 public:
  // What Pull does for workspace.rows, without copying any row: for every table, and for one.
  virtual void FindAllRows(std::span<const TableKeys> keys, Access access,
                           std::span<std::vector<std::int32_t>> rows) = 0;
  virtual void FindRows(int table, const TableKeys& batch, Access access, std::vector<std::int32_t>& rows) = 0;
  // The rest of Pull, once workspace.rows is set. Several threads may call it while no row is added or updated.
  virtual void Gather(Workspace& workspace) = 0;
  // Holds until rows are added or dropped.
  virtual WeightRows view(int weight) const = 0;
  virtual const KeyIndex& Keys(int table) const = 0;
  virtual RowChunk Chunk(std::vector<int> weights, std::span<const Key> keys, Index first, Index count) const = 0;

  // What Push does, without admission or expiry. Every row of the workspace must exist.
  virtual void Update(const Workspace& workspace, const UpdateStep& step) = 0;
  // New keys get rows at the table's end, with first values in every weight but those `given` values by the caller.
  virtual void AddKeys(int table, std::span<const Key> keys, std::span<std::int32_t> rows,
                       std::span<const int> given) = 0;
  // Drops every row of a sparse table but those listed, in rising order. They move up to fill the gaps.
  virtual void KeepRows(int table, std::span<const std::int32_t> rows) = 0;
};

}  // namespace pt
