#pragma once

#include <vector>

#include "trainer/data/alias_sampler.h"
#include "trainer/data/batch.h"
#include "trainer/data/fitted.h"
#include "trainer/data/read_plan.h"

namespace pt {

// Prepares what a ReadPlan asks for from the slots of a batch. Any number of threads may use it.
class BatchPreparer {
 public:
  struct Options {
    // Leaves out ids that are outside their table's vocabulary.
    bool drop_unknown = false;
    // Draws negatives, and transposes the matrices for gradients.
    bool for_losses = false;
  };

  // The plan and `fitted` must outlive it.
  BatchPreparer(const ReadPlan& plan, const Fitted& fitted, Options options);

  // Fills in the tables, lookups, negatives and graphs. `seed` keys this batch's draws.
  void Prepare(std::uint64_t seed, Batch& batch) const;

 private:
  // What reads one table.
  struct Readers {
    std::vector<int> lookups;
    std::vector<int> samplers;
  };

  Index CountDraws(int sampler, const Batch& batch) const;
  void PrepareTable(int table, std::uint64_t seed, Batch& batch) const;
  void DropUnknown(int table, Batch& batch) const;

  const ReadPlan& plan_;
  const Fitted& fitted_;
  Options options_;
  std::vector<Readers> readers_;
  std::vector<AliasSampler> samplers_;
};

// The last of preparing, once the keys and entries are final: the transposes or only the owners, and session graphs.
void FinishMatrices(const ReadPlan& plan, bool transposed, Batch& batch);

}  // namespace pt
