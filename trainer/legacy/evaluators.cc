#include <absl/strings/ascii.h>
#include <glog/logging.h>

#include "trainer/legacy/translator.h"
#include "trainer/model/metrics/choose.h"

namespace pt::legacy {
namespace {

using Measure = proto::Metric::Measure;

const std::map<std::string, std::vector<Measure::Type>> kMeasures = {
    {"classification_error", {Measure::ERROR_RATE}},
    {"seq_classification_error", {Measure::SEQUENCE_ERROR_RATE}},
    {"sum", {Measure::MEAN}},
    {"last-column-sum", {Measure::MEAN}},
    {"last-column-auc", {Measure::AUC}},
    {"precision_recall", {Measure::PRECISION, Measure::RECALL, Measure::F1}},
    {"pnpair", {Measure::PAIR_RATIO}},
    {"rankauc", {Measure::SEQUENCE_AUC}},
    {"chunk", {Measure::CHUNK_F1}}};

Measure MeasureOf(Translator& t, const EvaluatorConfig& old) {
  Measure measure;
  Index width = 0;
  for (const std::string& name : old.input_layers()) {
    const DataLayer* source = t.data().Find(name);
    Signal signal = t.Value(name, source != nullptr && source->sparse() ? width : 1);
    if (width == 0 && old.type() == "last-column-sum" && signal.width > 1) {
      proto::Slice& last = *t.Emit(signal).mutable_slice();
      last.set_first(signal.width - 1);
      last.set_size(1);
    }
    measure.add_input(old.type() == "chunk" && !signal.ids.empty() ? signal.ids : signal.name);
    if (width == 0) width = signal.width;
  }
  if (old.top_k() != 1) measure.set_k(old.top_k());
  if (old.classification_threshold() != 0.5) measure.set_threshold(old.classification_threshold());
  if (old.positive_label() >= 0) measure.set_positive(old.positive_label());
  if (old.type() != "chunk") return measure;
  Measure::Scheme scheme = Measure::PLAIN;
  if (!Measure::Scheme_Parse(absl::AsciiStrToUpper(old.chunk_scheme()), &scheme)) {
    throw UserError("the evaluator \"{}\" has the unknown chunk_scheme \"{}\".", old.name(), old.chunk_scheme());
  }
  measure.set_scheme(scheme);
  measure.set_chunk_types(old.num_chunk_types());
  measure.mutable_excluded_types()->Add(old.excluded_chunk_types().begin(), old.excluded_chunk_types().end());
  return measure;
}

}  // namespace

void TranslateEvaluators(Translator& t) {
  std::map<std::string, int> uses = {{"loss", 1}};
  for (const EvaluatorConfig& old : t.old().evaluators()) {
    const bool reads_cost = std::ranges::any_of(t.old().layers(), [&](const LayerConfig& layer) {
      return CostLayers().contains(layer.type()) && std::ranges::count(old.input_layers(), layer.name()) > 0;
    });
    if (reads_cost || !kMeasures.contains(old.type())) {
      LOG(WARNING) << fmt::format("The evaluator \"{}\" is left out: {}{} is not supported.", old.name(), old.type(),
                                  reads_cost ? " of a cost" : "");
      continue;
    }
    const Measure measure = MeasureOf(t, old);
    const std::vector<Measure::Type>& types = kMeasures.at(old.type());
    for (const Measure::Type type : types) {
      std::string name = old.name();
      if (types.size() > 1) name += "." + absl::AsciiStrToLower(Measure::Type_Name(type));
      const int use = ++uses[name];
      proto::Metric& metric = *t.model().add_metrics();
      metric.set_name(use == 1 ? name : fmt::format("{}.{}", name, use));
      *metric.mutable_measure() = measure;
      metric.mutable_measure()->set_type(type);
      // Any old evaluator could carry any setting.
      for (const auto* field : UnreadFields(metric.measure()))
        Measure::GetReflection()->ClearField(metric.mutable_measure(), field);
    }
  }
}

}  // namespace pt::legacy
