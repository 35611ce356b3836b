#include "trainer/run/evaluation.h"
#include "trainer/run/report_json.h"
#include "trainer/run/scorer.h"

namespace pt {

void RunTest(const ScoringOptions& options, ConfigPlaces& places) {
  Scorer scorer(options, places);
  const Input input(options.inputs, /*reread=*/false, scorer.data());
  Engine& engine = scorer.Load();
  const ReadPlan& plan = scorer.network().plan();
  // In training's batches, so that a loss with shared negatives comes out as it did there.
  BatchReader reader =
      scorer.Read(plan, input, {.purpose = ReadOptions::Purpose::kTest, .batch_size = scorer.batch_size()});
  UnknownIds unknown(plan);
  const Evaluation evaluation = EvaluateAll(engine, reader, &unknown);
  scorer.ThrowIfWrittenTo();
  unknown.Log(scorer.network().schema());
  WriteStandardOutput(EvaluationJson(evaluation) + "\n");
}

}  // namespace pt
