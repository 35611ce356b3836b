#include "trainer/run/pipeline/lock_free.h"

#include "trainer/base/parallel.h"
#include "trainer/run/desk.h"
#include "trainer/run/pipeline/conveyor.h"

namespace pt {
namespace {

class LockFreeThreads : public Stepper {
 public:
  LockFreeThreads(Engine& engine, Metrics& metrics, int threads)
      : engine_(engine),
        metrics_(metrics),
        conveyor_({{.name = "steps", .workers = threads, .work = std::bind_front(&LockFreeThreads::Step, this)}},
                  kTicketsEach * threads, (threads + kStepsToReader - 1) / kStepsToReader, kTicketsEach * threads / 2) {
    for (int i = 0; i < threads; ++i) workers_.emplace_back(engine);
  }

  Finished Start(Batch& batch, Index step, const UpdateStep& update) override {
    return conveyor_.Start(batch, step, update);
  }

  Finished Drain() override {
    if (!conveyor_.running()) return {};
    const Finished finished = conveyor_.Drain();
    for (Worker& worker : workers_) {
      metrics_.Merge(worker.metrics.Totals());
      worker.metrics.Reset();
    }
    engine_.executor().ForgetClasses();
    return finished;
  }

  std::string Load() const override { return conveyor_.Load(); }

 private:
  // Batches wait without rows, so a long queue adds no staleness. It covers the reader's pauses.
  static constexpr int kTicketsEach = 16;
  static constexpr int kStepsToReader = 4;

  struct Worker : Desk {
    explicit Worker(Engine& engine) : Desk(engine), metrics(engine.network(), Metrics::Scope::kTraining) {}

    Metrics metrics;
  };

  void Step(int number, Ticket& ticket) {
    Worker& worker = workers_[number];
    engine_.store().Pull(ticket.batch.tables, Access::kTrain, worker.workspace);
    ticket.loss = worker.executor.Train(ticket.batch, worker.workspace, ticket.step, &worker.metrics);
    engine_.store().Push(ticket.batch.tables, worker.workspace, ticket.update);
  }

  Engine& engine_;
  Metrics& metrics_;
  std::deque<Worker> workers_;
  // Last, so that its threads end first.
  Conveyor conveyor_;
};

}  // namespace

std::unique_ptr<Stepper> MakeLockFreeThreads(Engine& engine, Metrics& metrics) {
  return std::make_unique<LockFreeThreads>(engine, metrics, ThreadCount());
}

}  // namespace pt
