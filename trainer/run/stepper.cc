#include "trainer/run/stepper.h"

#include <glog/logging.h>

#include <array>

#include "trainer/base/parallel.h"
#include "trainer/compute/gpus.h"
#include "trainer/run/pipeline/lock_free.h"
#include "trainer/run/pipeline/pipeline.h"
#include "trainer/run/pipeline/plan.h"

namespace pt {
namespace {

class OneAtATime : public Stepper {
 public:
  OneAtATime(Engine& engine, Metrics& metrics) : engine_(engine), metrics_(metrics) {}

  Finished Start(Batch& batch, Index step, const UpdateStep& update) override {
    Finished finished;
    finished.Add(batch, engine_.Train(batch, step, update, &metrics_));
    return finished;
  }

  bool Slices(Index batch_size) const override { return engine_.Slices(batch_size); }

 private:
  Engine& engine_;
  Metrics& metrics_;
};

// Keeps a GPU fed: a step's loss and faults are read, through a second queue, only once the next step has been queued.
// The two steps take turns with two executors, so the earlier one's values are still there. No weight is ever stale.
class OneAhead : public Stepper {
 public:
  OneAhead(Engine& engine, Metrics& metrics) : engine_(engine), metrics_(metrics) {}

  Finished Start(Batch& batch, Index step, const UpdateStep& update) override {
    Turn& turn = turns_[next_];
    next_ = 1 - next_;
    std::swap(turn.batch, batch);
    turn.step = step;
    turn.update = update;
    engine_.executor().ForgetClasses();
    engine_.store().Pull(turn.batch.tables, Access::kTrain, turn.workspace);
    turn.executor.Launch(turn.batch, turn.workspace, step);
    try {
      engine_.store().Push(turn.batch.tables, turn.workspace, update);
    } catch (const Error&) {
      // A table on the host shows a fault at once, but the cause may lie in the step before, or in the loss.
      Finish(turns_[next_]);
      turn.mark = engine_.device().Mark();
      Finish(turn);
      throw;
    }
    turn.mark = engine_.device().Mark();
    return Finish(turns_[next_]);
  }

  Finished Drain() override { return Finish(turns_[1 - next_]); }

 private:
  struct Turn {
    explicit Turn(Engine& engine) : executor(engine.network(), engine.fitted(), engine.device(), engine.options()) {}

    Executor executor;
    Workspace workspace;
    Batch batch;
    Index step = 0;
    UpdateStep update;
    // Set while it is in flight, and for good if it fails.
    std::optional<Index> mark;
  };

  Finished Finish(Turn& turn) {
    Finished finished;
    if (!turn.mark) return finished;
    try {
      engine_.device().Wait(*turn.mark);
      finished.Add(turn.batch, turn.executor.Collect(turn.batch, *reader_, &metrics_));
      engine_.device_store().weights().ThrowIfFaulty(*reader_, turn.update);
    } catch (const Error& error) {
      throw StepFailure(turn.step, error);
    }
    turn.mark.reset();
    return finished;
  }

  Engine& engine_;
  Metrics& metrics_;
  std::unique_ptr<Device> reader_ = MakeGpuDevice(0);
  std::array<Turn, 2> turns_ = {Turn(engine_), Turn(engine_)};
  size_t next_ = 0;
};

// The steps in flight with which an asynchronous trainer pulls ahead, or 0 if it does not.
Index StepsAhead(const proto::TrainerConfig& config, const Cluster& cluster) {
  constexpr Index kMostAhead = 3;
  if (cluster.staleness() < 2 || config.has_pipeline() || config.use_gpu() || config.lock_free()) return 0;
  return std::min(cluster.staleness(), kMostAhead);
}

// A pipeline of that many replicas, with that many steps in flight on each.
std::unique_ptr<Stepper> MakeImpliedPipeline(proto::TrainerConfig config, Index replicas, Index steps, Engine& engine,
                                             Metrics& metrics) {
  config.mutable_pipeline()->set_queue_size(steps);
  Section& compute = *config.mutable_pipeline()->add_sections();
  compute.set_stage(Section::COMPUTE);
  compute.set_concurrency(replicas);
  return MakePipeline(PlanPipeline(config), engine, metrics);
}

}  // namespace

Index AllowedLag(const proto::TrainerConfig& config, const Cluster& cluster) {
  return cluster.staleness() - StepsAhead(config, cluster);
}

void CheckStepping(const proto::TrainerConfig& config) {
  LOG_IF(INFO, config.lock_free() && (config.has_pipeline() || config.use_gpu()))
      << "lock_free allows updates to race, but none does " << (config.has_pipeline() ? "in a pipeline." : "on a GPU.");
  if (config.has_gpu_table_mb() && !config.use_gpu()) throw UserError("--gpu_table_mb needs --use_gpu.");
  if (config.use_gpu()) CountGpus();
  if (config.has_pipeline()) PlanPipeline(config);
}

std::unique_ptr<Stepper> MakeStepper(const proto::TrainerConfig& config, Engine& engine, Metrics& metrics) {
  if (config.has_pipeline()) return MakePipeline(PlanPipeline(config), engine, metrics);
  if (config.use_gpu()) return std::make_unique<OneAhead>(engine, metrics);
  if (config.lock_free() && engine.store().ShareAmongThreads()) return MakeLockFreeThreads(engine, metrics);
  // Each thread still runs whole steps without waiting for the others, but they take turns at the store.
  if (config.lock_free()) return MakeImpliedPipeline(config, ThreadCount(), 1, engine, metrics);
  if (const Index ahead = StepsAhead(config, engine.cluster()); ahead > 0)
    return MakeImpliedPipeline(config, 1, ahead, engine, metrics);
  return std::make_unique<OneAtATime>(engine, metrics);
}

}  // namespace pt
