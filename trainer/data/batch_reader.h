#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trainer/data/batch.h"
#include "trainer/data/fitted.h"
#include "trainer/data/input.h"
#include "trainer/data/read_plan.h"
#include "trainer/data/share.h"

namespace pt {

struct ReadOptions {
  enum class Purpose {
    // Shuffled if the config says so, without the held-out records.
    kTrain,
    // The held-out records of the training input, in order.
    kHoldout,
    // Every record, in order.
    kTest,
    // Exactly one example for each record, in order. A batch ends early rather than wait for more input.
    kInfer,
  };

  Purpose purpose = Purpose::kTrain;
  Index batch_size = 512;
  std::uint64_t seed = 1;
  Index pass = 0;
  proto::DataPosition start;
  // Batches are made `for_slices`. Nor are any made ahead: a thread that did so would hold up its slice.
  bool for_slices = false;
  // Columns for Batch::kept, by name or position.
  std::vector<std::string> keep;
  // With several trainers a share may be empty, and so may a batch.
  Share share;
};

// One pass over the input. It works on the calling thread's team. What it is given must outlive it.
class BatchReader {
 public:
  BatchReader(const proto::DataConfig& config, const ReadPlan& plan, const Fitted& fitted, const Input& input,
              ReadOptions options);
  BatchReader(BatchReader&&) noexcept;
  ~BatchReader();

  // Swaps the next batch into `batch`, whose memory is used again. False at the end. Bad data is a UserError.
  bool Next(Batch& batch);

  // Before any call of Next, and without a share or negatives: makes up to `most` batches, and gives each with its
  // place among them to `use`, on the thread that has it in its cache. If there are too few for the team, they take
  // turns on the calling thread. Each then goes, on the same thread, to any `in_order`, which takes one at a time.
  // Returns how many there were, which is 0 at the end.
  Index UseNext(Index most, absl::FunctionRef<void(Index, Batch&)> use,
                const std::function<void(const Batch&)>& in_order = {});

  // Once Next has returned false: begins the following pass, as a new reader would. False, with nothing done, unless
  // the input is small enough to be still parsed.
  bool Repeat();
  // Malformed records passed over so far in this pass.
  Index skipped() const;

 private:
  class State;
  class Lanes;
  // One of these is set.
  std::unique_ptr<State> state_;
  std::unique_ptr<Lanes> lanes_;
};

}  // namespace pt
