#include "trainer/run/evaluation.h"

#include <glog/logging.h>

#include "trainer/base/packet.h"
#include "trainer/base/parallel.h"
#include "trainer/run/desk.h"
#include "trainer/run/progress_bar.h"
#include "trainer/run/stop_signal.h"

namespace pt {
namespace {

class Tester {
 public:
  Tester(Engine& engine, Metrics& metrics, UnknownIds* unknown)
      : engine_(engine), metrics_(metrics), unknown_(unknown), bar_(engine.cluster().crew().first()) {}

  void TestAll(BatchReader& reader) {
    // Sampled classes are ranked from a copy of their rows, which is too large to have for each thread.
    if (ThreadCount() > 1 && engine_.device().is_host() && engine_.store().is_local() &&
        engine_.network().plan().samplers.empty()) {
      reader.UseNext(1, [&](Index /*place*/, const Batch& batch) { TestWithTeam(batch); });
      // A larger batch divides well among threads, and a copy for each would cost more memory than it saves time.
      constexpr size_t kMostBytes = size_t{8} << 20;
      if (engine_.executor().bytes() <= kMostBytes) return TestSideBySide(reader);
    }
    for (Batch batch; reader.Next(batch);) TestWithTeam(batch);
  }

 private:
  void Score(const Batch& batch) {
    const Desks::Own desk = desks_.Take();
    engine_.store().Pull(batch.tables, Access::kRead, desk.workspace);
    desk.executor.Score(batch, desk.workspace, engine_.store(), metrics_);
    if (unknown_ != nullptr) unknown_->Count(batch, desk.workspace);
  }

  // On the thread that scored it.
  void Collect(const Batch& batch) { desks_.Take().executor.Collect(batch, engine_.device(), &metrics_); }

  void TestWithTeam(const Batch& batch) {
    ThrowIfStopRequested();
    if (batch.size == 0) return;
    bar_.Show("Testing", batch.progress);
    Score(batch);
    Collect(batch);
  }

  // Gives each thread whole batches. They join the metrics in order, so the result does not depend on who took which.
  void TestSideBySide(BatchReader& reader) {
    const auto score = [&](Index /*place*/, const Batch& batch) {
      ThrowIfStopRequested();
      Score(batch);
    };
    const auto collect = [&](const Batch& batch) {
      Collect(batch);
      bar_.Show("Testing", batch.progress);
    };
    constexpr Index kBatchesEach = 16;
    while (reader.UseNext(kBatchesEach * ThreadCount(), score, collect) > 0) {
    }
  }

  Engine& engine_;
  Metrics& metrics_;
  UnknownIds* unknown_;
  ProgressBar bar_;
  Desks desks_{engine_};
};

}  // namespace

Evaluation Merged(Crew& crew, Metrics& metrics) {
  if (crew.size() > 1) {
    Packet own;
    own.PutArray(metrics.Totals());
    // Adding in the order of the ranks gives every trainer the same values, and so the same early stop.
    metrics.Reset();
    for (const std::string& bytes : crew.Gather(own.view())) metrics.Merge(PacketReader(bytes).TakeArray<double>());
  }
  return {metrics.examples(), metrics.Values()};
}

Evaluation EvaluateAll(Engine& engine, BatchReader& reader, UnknownIds* unknown) {
  Metrics metrics(engine.network(), Metrics::Scope::kAll);
  Tester(engine, metrics, unknown).TestAll(reader);
  LogSkippedRecords(engine.cluster().crew(), reader);
  Evaluation evaluation = Merged(engine.cluster().crew(), metrics);
  if (evaluation.examples == 0) throw UserError("the test data has no examples.");
  metrics.RequireLabels();
  return evaluation;
}

Index LogSkippedRecords(Crew& crew, const BatchReader& reader) {
  Index skipped = 0;
  for (const std::string& count : crew.Gather(std::to_string(reader.skipped()))) skipped += std::stoll(count);
  LOG_IF(WARNING, skipped > 0 && crew.first()) << "Skipped " << skipped << " malformed records.";
  return skipped;
}

}  // namespace pt
