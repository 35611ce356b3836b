#include <atomic>
#include <deque>

#include "trainer/base/parallel.h"
#include "trainer/checkpoint/text_output.h"
#include "trainer/compute/cpu/cpu_device.h"
#include "trainer/run/candidates.h"
#include "trainer/run/scorer.h"
#include "trainer/run/unknown_ids.h"

namespace pt {
namespace {

void AppendAnswer(const Batch& batch, const std::vector<Prediction>& predictions, Index example, std::string& out) {
  const size_t start = out.size();
  if (!batch.kept.empty()) out += batch.kept[example];
  for (const Prediction& prediction : predictions) {
    for (Index i = prediction.offsets[example]; i < prediction.offsets[example + 1]; ++i) {
      if (prediction.vocabulary != nullptr) {
        AppendField(prediction.vocabulary->Name(prediction.classes[i]), out);
        out += '\t';
      }
      AppendFloat(prediction.scores[i], out);
      out += '\t';
    }
  }
  if (out.size() > start) out.pop_back();
  out += '\n';
}

// Answers batches on the engine's device, with the whole team.
class InTurn {
 public:
  // With `candidates`, those are ranked in place of the query.
  InTurn(const Scorer& scorer, Engine& engine, const Query& query, Candidates* candidates)
      : scorer_(scorer), engine_(engine), query_(query), candidates_(candidates) {}

  void Answer(Batch& batch, UnknownIds& unknown) {
    scorer_.FindClasses(batch);
    const auto& predictions = candidates_ != nullptr ? candidates_->Rank(batch) : engine_.Predict(batch, query_);
    unknown.Count(batch, engine_.workspace());
    scorer_.ThrowIfWrittenTo();
    Index values = 0;
    for (const Prediction& prediction : predictions) values += prediction.offsets[batch.size];
    const auto append = [&](Index example, std::string& out) { AppendAnswer(batch, predictions, example, out); };
    lines_.Write(batch.size, values, append, WriteStandardOutput);
    values_ += values;
    examples_ += batch.size;
  }

  // Whether the answers so far were short enough to hold those of many batches at once. False before the first.
  bool has_short_answers() const {
    constexpr Index kMostValues = 256;
    return examples_ > 0 && values_ <= kMostValues * examples_;
  }

 private:
  const Scorer& scorer_;
  Engine& engine_;
  const Query& query_;
  Candidates* candidates_;
  LineWriter lines_;
  Index values_ = 0;
  Index examples_ = 0;
};

// Gives each thread whole batches, so that none waits at a barrier and a batch stays in one core's cache.
class SideBySide {
 public:
  SideBySide(const Scorer& scorer, Engine& engine, const Query& query)
      : scorer_(scorer), store_(engine.store()), query_(query) {
    for (int thread = 0; thread < ThreadCount(); ++thread) desks_.emplace_back(engine);
  }

  void Answer(std::span<Batch> batches, UnknownIds& unknown) {
    answers_.resize(std::max(answers_.size(), batches.size()));
    std::atomic<size_t> next = 0;
    ParallelForPinned(std::ssize(desks_), [&](Index desk) {
      for (size_t i = next++; i < batches.size(); i = next++) answers_[i] = Answer(batches[i], desks_[desk], unknown);
    });
    scorer_.ThrowIfWrittenTo();
    for (const std::string& text : std::span(answers_).first(batches.size())) WriteStandardOutput(text);
  }

 private:
  struct Desk {
    explicit Desk(Engine& engine) : executor(engine.network(), engine.fitted(), *device, engine.options()) {}

    std::unique_ptr<Device> device = MakeCpuDevice();
    Executor executor;
    Workspace workspace;
  };

  std::string Answer(Batch& batch, Desk& desk, UnknownIds& unknown) const {
    scorer_.FindClasses(batch);
    store_.Pull(batch.tables, Access::kRead, desk.workspace);
    const std::vector<Prediction>& predictions = desk.executor.Predict(batch, desk.workspace, store_, query_);
    unknown.Count(batch, desk.workspace);
    std::string text;
    for (Index example = 0; example < batch.size; ++example) AppendAnswer(batch, predictions, example, text);
    return text;
  }

  const Scorer& scorer_;
  ParameterStore& store_;
  const Query& query_;
  std::deque<Desk> desks_;
  std::vector<std::string> answers_;
};

// Few enough examples for their values to stay in one core's cache, unless each batch has to read every class.
Index OneThreadsBatch(const Network& network, const Query& query) {
  return query.top_k == 0 && std::ranges::any_of(network.Describe(), &LayerInfo::sequence) ? 128 : 512;
}

// Waits for one batch, and takes those that are ready with it. Empty at the end.
std::span<Batch> TakeReadyBatches(BatchReader& reader, std::vector<Batch>& batches) {
  size_t count = 0;
  do {
    if (count == batches.size()) batches.emplace_back();
    if (!reader.Next(batches[count])) break;
    ++count;
  } while (reader.ready());
  return std::span(batches).first(count);
}

}  // namespace

void RunInfer(const ScoringOptions& options, const Query& query, const std::vector<std::string>& keep,
              ConfigPlaces& places) {
  Scorer scorer(options, places);
  const Input input(options.inputs, /*reread=*/false, scorer.data());
  std::optional<Retrieval> retrieval;
  if (!options.candidates.empty()) retrieval.emplace(scorer.network(), scorer.data(), query);
  if (std::ranges::count(options.candidates, "-") > 0 && std::ranges::count(options.inputs, "-") > 0) {
    throw UserError("--candidates and the queries cannot both be standard input. Give --input.");
  }
  const Input items(options.candidates, /*reread=*/false, scorer.data());
  const ReadPlan plan = scorer.network().PlanFor(retrieval ? retrieval->queries : query);
  Engine& engine = retrieval ? scorer.Load() : scorer.LoadFor(query);
  std::unique_ptr<Candidates> candidates;
  if (retrieval) {
    const ReadPlan item_plan = scorer.network().PlanFor(retrieval->items);
    BatchReader reader = scorer.ReadRecords(item_plan, items, {retrieval->name_column});
    candidates = std::make_unique<Candidates>(*retrieval, engine, item_plan, reader);
  }
  // Sampled classes are ranked from a copy of their rows, which is too large to have for each thread.
  const bool whole_batches = !options.use_gpu && !retrieval && (query.top_k == 0 || plan.samplers.empty());
  BatchReader reader = scorer.ReadRecords(
      plan, input, keep, whole_batches ? std::optional(OneThreadsBatch(scorer.network(), query)) : std::nullopt);
  UnknownIds unknown(plan);
  InTurn in_turn(scorer, engine, query, candidates.get());
  std::optional<SideBySide> side_by_side;
  std::vector<Batch> memory;
  for (std::span<Batch> batches; !(batches = TakeReadyBatches(reader, memory)).empty();) {
    if (whole_batches && std::ssize(batches) >= ThreadCount() && in_turn.has_short_answers()) {
      if (!side_by_side) side_by_side.emplace(scorer, engine, query);
      side_by_side->Answer(batches, unknown);
    } else {
      for (Batch& batch : batches) in_turn.Answer(batch, unknown);
    }
  }
  unknown.Log(scorer.network().schema());
}

}  // namespace pt
