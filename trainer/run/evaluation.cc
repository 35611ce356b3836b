#include "trainer/run/evaluation.h"

#include <glog/logging.h>

#include "trainer/base/packet.h"
#include "trainer/base/parallel.h"
#include "trainer/run/desk.h"
#include "trainer/run/progress_bar.h"
#include "trainer/run/stop_signal.h"

namespace pt {
namespace {

// On the engine's device, with the whole team.
void EvaluateInTurn(Engine& engine, BatchReader& reader, Metrics& metrics, UnknownIds* unknown, ProgressBar& bar) {
  for (Batch batch; reader.Next(batch);) {
    ThrowIfStopRequested();
    if (batch.size == 0) continue;
    bar.Show("Testing", batch.progress);
    engine.Evaluate(batch, metrics);
    if (unknown != nullptr) unknown->Count(batch, engine.workspace());
  }
}

// Gives each thread whole batches. They join the metrics in order, so the result does not depend on who took which.
void EvaluateSideBySide(Engine& engine, BatchReader& reader, Metrics& metrics, UnknownIds* unknown, ProgressBar& bar) {
  Desks desks(engine);
  const auto score = [&](Index /*place*/, const Batch& batch) {
    ThrowIfStopRequested();
    Desk& desk = desks.Own();
    engine.store().Pull(batch.tables, Access::kRead, desk.workspace);
    desk.executor.Score(batch, desk.workspace, engine.store(), metrics);
    if (unknown != nullptr) unknown->Count(batch, desk.workspace);
  };
  const auto collect = [&](const Batch& batch) {
    Desk& desk = desks.Own();
    desk.executor.Collect(batch, *desk.device, &metrics);
    bar.Show("Testing", batch.progress);
  };
  constexpr Index kBatchesEach = 16;
  while (reader.UseNext(kBatchesEach * ThreadCount(), score, collect) > 0) {
  }
}

bool SuitsSideBySide(Engine& engine, Index batch_size) {
  // Larger batches divide well among threads, and would take more memory than they save time.
  constexpr Index kMostExamples = 512;
  // Sampled classes are ranked from a copy of their rows, which is too large to have for each thread.
  return batch_size <= kMostExamples && engine.network().plan().samplers.empty() && engine.device().is_host() &&
         engine.store().is_local();
}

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
  ProgressBar bar(engine.cluster().crew().first());
  (SuitsSideBySide(engine, reader.batch_size()) ? EvaluateSideBySide : EvaluateInTurn)(engine, reader, metrics, unknown,
                                                                                       bar);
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
