#pragma once

#include <string>
#include <vector>

#include "proto/data_state.pb.h"
#include "trainer/base/types.h"
#include "trainer/compute/sparse_matrix.h"

namespace pt {

// The transitions of each example's list of ids. Its nodes are the list's distinct ids, in order of first appearance.
struct SessionGraph {
  // Nodes by ids: picks each node's first occurrence.
  SparseMatrix nodes;
  // Nodes by nodes: the mean over the nodes that directly precede, or follow, this one.
  SparseMatrix incoming;
  SparseMatrix outgoing;
  // Ids by nodes: picks each id's node.
  SparseMatrix steps;
};

struct SlotValues {
  // Floats and labels: examples by width. A sequence of floats is steps by width, and has offsets as ids do.
  std::vector<float> floats;
  // Ids: example e has keys[offsets[e]] to keys[offsets[e + 1]], with weights if the slot has any.
  std::vector<std::int32_t> offsets;
  std::vector<Key> keys;
  std::vector<float> weights;
  SessionGraph graph;
};

// Every row of one table that a step needs.
struct TableKeys {
  // Distinct. In training, ids outside a table's vocabulary are left out here and in the lookups' entries.
  std::vector<Key> keys;
  // If the table has a vocabulary: each key's place in it, or -1.
  std::vector<std::int32_t> classes;
};

// Where a batch lies in the one that all the trainers of a cluster make together.
struct CombinedBatch {
  // Examples in all, or 0 if the batch stands alone.
  Index size = 0;
  // The examples before this batch's, and by slot, their ids.
  Index first = 0;
  std::vector<Index> first_ids;

  // Of a value with a row for each id of that slot, or with -1, for each example.
  Index FirstRow(int slot) const { return slot < 0 || first_ids.empty() ? first : first_ids[slot]; }
};

// The examples of one step. The lists follow the schema and the ReadPlan, and every sparse matrix is transposed.
// For `infer`, lookups have only their owners.
struct Batch {
  Index size = 0;
  std::vector<SlotValues> slots;
  std::vector<TableKeys> tables;
  std::vector<SparseMatrix> lookups;
  // For each sampler, with the table's keys as columns. If the batch shares one draw there is a row for each negative;
  // otherwise a row for each example, with its group's negatives as entries.
  std::vector<SparseMatrix> negatives;
  // Each example's weight, or nothing if all are 1.
  std::vector<float> weights;
  // Query g has the examples group_offsets[g] to group_offsets[g + 1]. Empty if the data has no groups.
  std::vector<std::int32_t> group_offsets;
  // For each example, the columns that `infer --keep` asks for, each followed by a tab.
  std::vector<std::string> kept;

  // If set, it lacks its transposes and session graphs, which each BatchSlice makes for itself.
  bool for_slices = false;

  // The share of the pass that came before this batch. It does not depend on the thread count or on resuming.
  double progress = 0;
  // Where to resume after this batch.
  proto::DataPosition next;
  CombinedBatch combined;
};

}  // namespace pt
