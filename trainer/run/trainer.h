#pragma once

#include "trainer/checkpoint/save_directory.h"
#include "trainer/run/checkpoint_policy.h"
#include "trainer/run/job.h"
#include "trainer/run/lockstep.h"
#include "trainer/run/reporter.h"
#include "trainer/run/stepper.h"

namespace pt {

// The training loop. It advances `state`, and what it is given must outlive it. On a cluster every trainer runs
// it, and only the first has the directory.
class Trainer {
 public:
  Trainer(const Job& job, Engine& engine, SaveDirectory* directory, proto::TrainingState& state);

  // The rest of the pass in progress, then its evaluation and its checkpoint.
  void TrainPass();

 private:
  void Step(Batch& batch);
  // Ends the steps in flight. Whatever reads the weights or the metrics calls it first.
  void Drain();
  // Counts the loss of the steps that `work` ends, and tells which step a failure belongs to.
  void CountSteps(absl::FunctionRef<Finished()> work);
  void BetweenSteps();
  void TestIfOwed();
  void EndPass();
  void ReportTraining(bool end_of_pass);
  Evaluation Test();
  void Save();
  std::string PathOf(CheckpointId id) const { return std::filesystem::path(config_.save_dir()) / id.Name(); }
  // Runs something that leaves the weights alone. If it fails, the steps since the last checkpoint are saved first.
  void SavingOnFailure(absl::FunctionRef<void()> work);

  const Job& job_;
  const proto::TrainerConfig& config_;
  Engine& engine_;
  SaveDirectory* directory_;
  proto::TrainingState& state_;
  Crew& crew_;
  Lockstep lockstep_;
  Reporter reporter_;
  CheckpointPolicy policy_;
  // Over the steps since the last report.
  Metrics recent_;
  // The start of the run, if nothing has been saved.
  CheckpointId saved_;
  // A step has failed, so the weights must not be saved.
  bool spoiled_ = false;
  // Of the last batch started.
  double progress_ = 0;
  // Kept between passes if it can repeat.
  std::optional<BatchReader> reader_;
  std::unique_ptr<Stepper> stepper_;
  bool slices_;
};

// The update for the next step of `state`, which lacks `others` examples of other trainers.
UpdateStep NextUpdate(const proto::TrainerConfig& config, const proto::TrainingState& state, const Batch& batch,
                      Index others = 0);

}  // namespace pt
