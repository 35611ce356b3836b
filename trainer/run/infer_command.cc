#include "trainer/base/parallel.h"
#include "trainer/checkpoint/text_output.h"
#include "trainer/run/candidates.h"
#include "trainer/run/desk.h"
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

// On the engine's device, with the whole team. With `candidates`, those are ranked in place of the query.
class TeamAnswers {
 public:
  TeamAnswers(const Scorer& scorer, Engine& engine, const Query& query, Candidates* candidates, UnknownIds& unknown)
      : scorer_(scorer), engine_(engine), query_(query), candidates_(candidates), unknown_(unknown) {}

  // Returns how many numbers it wrote.
  Index Write(Batch& batch) {
    scorer_.FindClasses(batch);
    const auto& predictions = candidates_ != nullptr ? candidates_->Rank(batch) : engine_.Predict(batch, query_);
    unknown_.Count(batch, engine_.workspace());
    scorer_.ThrowIfWrittenTo();
    Index values = 0;
    for (const Prediction& prediction : predictions) values += prediction.offsets[batch.size];
    const auto append = [&](Index example, std::string& out) { AppendAnswer(batch, predictions, example, out); };
    lines_.Write(batch.size, values, append, WriteStandardOutput);
    return values;
  }

 private:
  const Scorer& scorer_;
  Engine& engine_;
  const Query& query_;
  Candidates* candidates_;
  UnknownIds& unknown_;
  LineWriter lines_;
};

// Gives each thread whole batches, so that none waits at a barrier and a batch stays in one core's cache.
void AnswerSideBySide(const Scorer& scorer, Engine& engine, const Query& query, BatchReader& reader,
                      UnknownIds& unknown) {
  std::vector<std::string> answers(ThreadCount());
  Desks desks(engine);
  const auto answer = [&](Index place, Batch& batch) {
    const Desks::Own desk = desks.Take();
    scorer.FindClasses(batch);
    engine.store().Pull(batch.tables, Access::kRead, desk.workspace);
    const std::vector<Prediction>& predictions = desk.executor.Predict(batch, desk.workspace, engine.store(), query);
    unknown.Count(batch, desk.workspace);
    std::string text;
    for (Index example = 0; example < batch.size; ++example) AppendAnswer(batch, predictions, example, text);
    answers[place] = std::move(text);
  };
  while (const Index count = reader.UseNext(std::ssize(answers), answer)) {
    scorer.ThrowIfWrittenTo();
    size_t longest = 1;
    for (std::string& text : std::span(answers).first(count)) {
      longest = std::max(longest, text.size());
      WriteStandardOutput(std::exchange(text, {}));
    }
    // Threads wait for one another before the answers are written, so each takes as many batches as it may hold.
    constexpr size_t kBytesEach = size_t{4} << 20;
    constexpr size_t kMostBatchesEach = 16;
    answers.resize(std::clamp<size_t>(kBytesEach / longest, 1, kMostBatchesEach) * ThreadCount());
  }
}

// Few enough examples for their values to stay in one core's cache, unless each batch has to read every class.
Index OneThreadsBatch(const Network& network, const Query& query) {
  return query.top_k == 0 && std::ranges::any_of(network.Describe(), &LayerInfo::sequence) ? 128 : 512;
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
  TeamAnswers team(scorer, engine, query, candidates.get(), unknown);
  bool small = false;
  if (whole_batches) {
    // The first batch shows whether every thread can afford one.
    reader.UseNext(1, [&](Index /*place*/, Batch& batch) {
      constexpr Index kMostValues = 256;
      constexpr Index kMostBytes = Index{32} << 20;
      small =
          team.Write(batch) <= kMostValues * batch.size && static_cast<Index>(engine.executor().bytes()) <= kMostBytes;
    });
  }
  if (small) {
    AnswerSideBySide(scorer, engine, query, reader, unknown);
  } else {
    for (Batch batch; reader.Next(batch);) team.Write(batch);
  }
  unknown.Log(scorer.network().schema());
}

}  // namespace pt
