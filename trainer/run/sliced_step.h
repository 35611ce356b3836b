#pragma once

#include <deque>

#include "trainer/data/batch_slice.h"
#include "trainer/params/in_process_store.h"
#include "trainer/run/desk.h"

namespace pt {

// The compute stage with a slice of the batch for each thread. A thread takes its slice from the tables to the
// gradients alone, so the team meets once and not after every kernel, and no activation moves between cores.
class SlicedStep {
 public:
  SlicedStep(Engine& engine, InProcessStore& store);

  // Whether slices would give such a batch's result, and sooner.
  bool Suits(Index batch_size) const;
  // Finds the rows. Each thread copies its own later.
  void Pull(const Batch& batch, Workspace& workspace);
  // As Executor::Train.
  double Train(const Batch& batch, Workspace& workspace, Index step, Metrics* metrics);
  bool used() const { return !parts_.empty(); }
  // The first thread's, once it has been used.
  std::vector<LayerTime> LayerTimes() const { return parts_[0].executor.LayerTimes(); }

 private:
  struct Part : Desk, BatchSlice {
    using Desk::Desk;
  };

  void SumGradients(const Batch& batch, Workspace& workspace);
  void SumRows(int weight, Index begin, Index end) const;

  Engine& engine_;
  InProcessStore& store_;
  const ModelSpec& spec_;
  bool suits_model_;
  std::deque<Part> parts_;
  // By weight, and null without a gradient.
  std::vector<Matrix> sums_;
};

}  // namespace pt
