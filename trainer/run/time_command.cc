#include <glog/logging.h>

#include "trainer/run/commands.h"
#include "trainer/run/start.h"
#include "trainer/run/text_table.h"
#include "trainer/run/trainer.h"

namespace pt {
namespace {

std::string MillisecondsEach(double seconds, Index steps) {
  return fmt::format("{:.3f}", 1000 * seconds / static_cast<double>(steps));
}

std::string PercentOf(double part, double whole) { return fmt::format("{:.1f}%", 100 * part / whole); }

std::string DescribeStages(double read, const StageSeconds& rest, double total, Index steps) {
  TextTable table = {{"stage", "seconds", "ms/step", "share"}};
  for (const auto& [stage, seconds] : {std::pair{"read", read},
                                       {"pull", rest.pull},
                                       {"compute", rest.compute},
                                       {"push", rest.push},
                                       {"step", total}}) {
    table.push_back(
        {stage, fmt::format("{:.3f}", seconds), MillisecondsEach(seconds, steps), PercentOf(seconds, total)});
  }
  return FormatTable(table, "<>>>");
}

std::string DescribeLayerTimes(const std::vector<LayerTime>& layers, double total, Index steps) {
  TextTable table = {{"layer", "forward ms", "backward ms", "share"}};
  for (const LayerTime& layer : layers) {
    table.push_back({layer.layer, MillisecondsEach(layer.forward_seconds, steps),
                     MillisecondsEach(layer.backward_seconds, steps),
                     PercentOf(layer.forward_seconds + layer.backward_seconds, total)});
  }
  return FormatTable(table, "<>>>");
}

}  // namespace

void RunTime(const proto::TrainerConfig& config, Index steps) {
  Stopwatch watch;
  const Job job(config);
  proto::TrainingState state;
  ExecutorOptions options = TrainingOptions(config);
  options.time_layers = true;
  const std::unique_ptr<Engine> engine = StartEngine(job, options, state);
  const double setup = watch.Lap();
  LogSetup(job, *engine);

  Metrics metrics(job.network(), Metrics::Scope::kTraining);
  const bool slices = engine->Slices(config.optimizer().batch_size());
  LOG_IF(INFO, slices) << "Each thread takes a slice of every batch. The layers' times are of the first.";
  BatchReader reader = job.ReadTraining(engine->fitted(), {.for_slices = slices});
  Batch batch;
  ReadFirstBatch(reader, "training", batch);
  for (bool more = true; more; more = state.step() != steps && reader.Next(batch)) {
    engine->Train(batch, state.step(), NextUpdate(config, state, batch), &metrics);
    state.set_step(state.step() + 1);
    state.set_updates(state.updates() + 1);
    state.set_samples(state.samples() + batch.size);
  }
  const double total = watch.Seconds();

  const StageSeconds& stages = engine->seconds();
  WriteStandardOutput(
      fmt::format("Setting up and fitting the data took {:.3f} s. Then {} steps ran at {:.0f} examples/s.\n\n{}\n{}",
                  setup, state.step(), static_cast<double>(state.samples()) / total,
                  DescribeStages(total - stages.pull - stages.compute - stages.push, stages, total, state.step()),
                  DescribeLayerTimes(engine->LayerTimes(), total, state.step())));
}

}  // namespace pt
