#pragma once

#include <memory>
#include <string>

#include "proto/trainer_config.pb.h"
#include "trainer/base/error.h"
#include "trainer/run/engine.h"

namespace pt {

// The steps that have ended since the last such count.
struct Finished {
  Index examples = 0;
  double loss_sum = 0;

  void Add(const Batch& batch, double mean_loss) {
    examples += batch.size;
    loss_sum += mean_loss * static_cast<double>(batch.size);
  }
};

// The failure of a step that had been left running.
class StepFailure : public Error {
 public:
  StepFailure(Index step, const std::exception& cause) : Error("{}", cause.what()), step_(step) {}

  Index step() const { return step_; }

 private:
  Index step_;
};

// Carries out training steps, perhaps several at a time. Once one has failed, the weights must not be saved, and Drain
// always throws.
class Stepper {
 public:
  virtual ~Stepper() = default;

  // It may keep the batch, and leave another's memory in its place.
  virtual Finished Start(Batch& batch, Index step, const UpdateStep& update) = 0;
  // Ends every step started. Only then are the engine and the metrics up to date and free to use.
  virtual Finished Drain() { return {}; }
  // Whether such batches should be made `for_slices`.
  virtual bool Slices(Index /*batch_size*/) const { return false; }
  // A line on where the time goes, or nothing. Only after Drain.
  virtual std::string Load() const { return {}; }
};

// Throws UserError if the config asks for steps to be run in a way that cannot be done.
void CheckStepping(const proto::TrainerConfig& config);

// How many steps a trainer may be ahead of the others. With those in flight, that makes up the cluster's staleness.
Index AllowedLag(const proto::TrainerConfig& config, const Cluster& cluster);

// What it is given must outlive it.
std::unique_ptr<Stepper> MakeStepper(const proto::TrainerConfig& config, Engine& engine, Metrics& metrics);

}  // namespace pt
