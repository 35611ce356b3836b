#pragma once

#include <mutex>

#include "trainer/data/batch.h"
#include "trainer/data/read_plan.h"
#include "trainer/data/schema.h"
#include "trainer/params/parameter_store.h"

namespace pt {

// Counts, for each slot, the ids that the model has never seen. A large share means that the data has drifted, or that
// its columns are not the ones that the model was trained on.
class UnknownIds {
 public:
  explicit UnknownIds(const ReadPlan& plan);

  // `workspace` was pulled for `batch`. Any number of threads may call it.
  void Count(const Batch& batch, const Workspace& workspace);
  void Log(const Schema& schema) const;

 private:
  struct Tally {
    int slot = 0;
    int lookup = 0;
    int table = 0;
    Index ids = 0;
    Index unknown = 0;
  };

  std::mutex mutex_;
  std::vector<Tally> tallies_;
};

}  // namespace pt
