#include "trainer/run/scorer.h"

#include "trainer/base/memory_limit.h"
#include "trainer/checkpoint/mapped_store.h"
#include "trainer/checkpoint/save_directory.h"
#include "trainer/config/config.h"
#include "trainer/run/model_size.h"
#include "trainer/run/stepper.h"

namespace pt {
namespace {

proto::TrainerConfig ScoringConfig(const SavedModel& saved, const ScoringOptions& options, ConfigPlaces& places) {
  proto::TrainerConfig config = saved.Config();
  // No save writes one, and a model from elsewhere must not run a command.
  config.mutable_data()->clear_pipe_command();
  for (const std::string& assignment : options.overrides) {
    ApplyOverride(assignment, config, &places);
    const std::string_view root = std::string_view(assignment).substr(0, assignment.find_first_of(".= "));
    const proto::DataConfig& data = config.data();
    if ((root != "data" && root != "model") || !data.train_files().empty() || !data.test_files().empty()) {
      throw UserError(
          "--set {}: that has no effect on a trained model. Only the layout in `data` and the settings in "
          "`model` can be set here.",
          assignment);
    }
  }
  config.clear_pipeline();
  config.clear_lock_free();
  config.clear_gpu_table_mb();
  config.set_use_gpu(options.use_gpu);
  if (options.gpu_table_mb) config.set_gpu_table_mb(*options.gpu_table_mb);
  CheckStepping(config);
  return config;
}

// Plain SGD has no state, so the store holds the weights alone.
proto::OptimizerConfig StatelessOptimizer(const proto::TrainerConfig& config) {
  proto::OptimizerConfig optimizer;
  optimizer.set_batch_size(config.optimizer().batch_size());
  optimizer.mutable_sgd();
  return optimizer;
}

}  // namespace

Scorer::Scorer(const ScoringOptions& options, ConfigPlaces& places)
    : saved_(FindModel(options.model), SavedModel::Parts::kInference),
      config_(ScoringConfig(saved_, options, places)),
      network_(config_.model(), StatelessOptimizer(config_), MakeSchema(config_.data())) {
  ExitIfFilesAreCutShort();
}

Engine& Scorer::LoadFor(const Query& query) {
  ReadPlan plan = network_.plan();
  const TensorFile file = saved_.UncheckedTensors(kVocabulariesFile);
  for (int t = 0; t < std::ssize(plan.tables); ++t) {
    const auto samples = [&](const SamplerPlan& sampler) { return plan.lookups[sampler.label_lookup].table == t; };
    const bool ranked = query.top_k > 0 && std::ranges::any_of(plan.samplers, samples);
    if (!plan.tables[t].vocabulary || network_.spec().tables[t].dense || ranked) continue;
    MappedTable vocabulary({&file, 1}, plan.tables[t].name);
    if (!vocabulary.has_index()) continue;
    mapped_vocabularies_.emplace(t, std::move(vocabulary));
    plan.tables[t].vocabulary.reset();
  }
  return Open(plan);
}

Engine& Scorer::Open(const ReadPlan& vocabularies) {
  const ModelSpec& spec = network_.spec();
  Placement placement(config_);
  placement.make_store = [&](const Fitted& fitted) {
    ModelSpec in_memory = spec;
    std::erase_if(in_memory.weights, [&](const WeightSpec& weight) { return spec.IsSparse(weight); });
    RefuseIfBeyondMemory(in_memory, fitted);
    return MakeMappedStore(saved_, spec, fitted, MemoryLimit());
  };
  engine_ = std::make_unique<Engine>(network_, saved_.FittedFor(vocabularies), ExecutorOptions{.seed = config_.seed()},
                                     placement);
  return *engine_;
}

BatchReader Scorer::Read(const ReadPlan& plan, const Input& input, ReadOptions options) const {
  options.seed = config_.seed();
  return {config_.data(), plan, engine_->fitted(), input, std::move(options)};
}

BatchReader Scorer::ReadRecords(const ReadPlan& plan, const Input& input, std::vector<std::string> keep,
                                std::optional<Index> batch) const {
  constexpr Index kSmallestBatch = 1024;
  return Read(plan, input,
              {.purpose = ReadOptions::Purpose::kInfer,
               .batch_size = batch.value_or(std::max(batch_size(), kSmallestBatch)),
               .keep = std::move(keep)});
}

void Scorer::FindClasses(Batch& batch) const {
  for (const auto& [t, vocabulary] : mapped_vocabularies_)
    vocabulary.Find(batch.tables[t].keys, batch.tables[t].classes);
}

}  // namespace pt
