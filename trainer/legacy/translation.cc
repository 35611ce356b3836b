#include "trainer/legacy/translation.h"

#include <absl/strings/str_join.h>
#include <glog/logging.h>

#include "trainer/legacy/translator.h"

namespace pt::legacy {
namespace {

using Purpose = TranslationOptions::Purpose;

// `infer` prints what a cost judges, or the cost's own output where it scores the classes itself.
void ChooseOldOutputs(Translator& t) {
  for (const std::string& name : t.old().output_layer_names()) {
    const auto old = std::ranges::find(t.old().layers(), name, &LayerConfig::name);
    if (old == t.old().layers().end()) throw UserError("the output \"{}\" is not a layer.", name);
    const bool judges = CostLayers().contains(old->type()) && old->type() != "nce" && old->type() != "hsigmoid";
    const std::string& source = judges ? old->inputs(0).input_layer_name() : name;
    Signal signal = t.Value(source);
    if (t.data().Find(source) != nullptr) t.Emit(signal).mutable_add();
    if (std::ranges::count(t.model().outputs(), signal.name) == 0) t.model().add_outputs(signal.name);
  }
}

// A network needs a loss. The old cost of one without any was the sum of its outputs.
void AddStandInLosses(Translator& t, Purpose purpose) {
  for (const std::string& name : t.model().outputs()) {
    Signal signal = {name};
    // The sum of a softmax is a constant, which would leave no gradient to check.
    if (purpose == Purpose::kCheckGradients) t.EmitFunction(signal, proto::Function::SQUARE);
    proto::Layer& layer = t.Emit(signal);
    layer.set_name(name + ".total");
    layer.mutable_cost()->set_type(proto::Cost::TOTAL);
    if (purpose == Purpose::kImport) layer.set_loss_weight(0);
  }
}

// How far chains of addto layers magnify the inputs. Made-up values make room for that, or all would saturate.
double Magnification(const ModelConfig& model) {
  std::map<std::string, double> gains;
  double most = 1;
  for (const LayerConfig& layer : model.layers()) {
    double gain = 0;
    for (const auto& input : layer.inputs()) gain += gains[input.input_layer_name()];
    most = std::max(most, gains[layer.name()] = layer.type() == "addto" ? gain : 1);
  }
  return most;
}

void FindData(const TrainerConfig& old, const DataLayers& data, const TranslationOptions& options, Translation& out) {
  LOG_IF(INFO, options.purpose == Purpose::kTrain && !data.obstacle().empty() && old.has_test_data_config())
      << "The config's test data cannot be read either. Only --test_data is tested on.";
  if (data.obstacle().empty() || (!options.data.empty() && options.purpose != Purpose::kImport)) return;
  if (options.purpose == Purpose::kCheck || options.purpose == Purpose::kCheckGradients) {
    LOG(INFO) << "The records are made up, since " << data.obstacle() << ".";
    out.made_up_data = data.MakeUpRecords(1 / Magnification(old.model_config()));
    return;
  }
  std::vector<std::string> lines = {
      "Write the samples to a TSV file, one on a line, with spaces between a cell's values. The header names these "
      "columns:"};
  std::ranges::copy(data.DescribeColumns(), std::back_inserter(lines));
  if (options.purpose != Purpose::kImport) {
    throw UserError("{}.\n{}\nThen give --{}_data=FILE. If a type is wrong, add --input_types=NAME:TYPE,...",
                    data.obstacle(), absl::StrJoin(lines, "\n"), options.purpose == Purpose::kTest ? "test" : "train");
  }
  out.notes.push_back(fmt::format("Fill in data.train_files: {}.", data.obstacle()));
  std::ranges::copy(lines, std::back_inserter(out.notes));
  out.notes.emplace_back("If a type is wrong, import again with --input_types=NAME:TYPE,...");
  out.config.mutable_data()->set_format(proto::DataConfig::TSV);
}

Translation TranslateAll(const TrainerConfig& old, const TranslationOptions& options) {
  constexpr int kOldPasses = 100;
  const ModelConfig& model = old.model_config();
  if (model.layers().empty() || model.output_layer_names().empty()) throw UserError("the config has no output layers.");
  Translation out;
  DataLayers data(old, options, *out.config.mutable_data());
  Translator t(model, data, out);
  for (const LayerConfig& layer : model.layers()) t.Add(layer);
  TranslateEvaluators(t);
  ChooseOldOutputs(t);
  std::vector<std::string> problems = TranslateOptimizer(old, options.remote, out);
  if (std::ranges::none_of(model.layers(),
                           [](const LayerConfig& layer) { return CostLayers().contains(layer.type()); })) {
    problems.emplace_back("it has no cost layer");
    AddStandInLosses(t, options.purpose);
  }
  FindData(old, data, options, out);
  if (!problems.empty() && options.purpose == Purpose::kTrain) {
    throw UserError("this config cannot be trained:\n  {}", absl::StrJoin(problems, "\n  "));
  }
  for (const std::string& problem : problems)
    out.notes.push_back(fmt::format("The old config cannot be trained as it is: {}.", problem));
  out.config.set_num_passes(kOldPasses);
  out.config.set_save_dir(old.save_dir());
  if (!old.init_model_path().empty()) out.config.set_init_model_path(old.init_model_path());
  return out;
}

}  // namespace

Translation Translate(const TrainerConfig& old, const std::string& file, const TranslationOptions& options) {
  RefuseWhatIsMissing(old.model_config(), file);
  try {
    return TranslateAll(old, options);
  } catch (const UserError& error) {
    throw UserError("{}: {}", file, error.what());
  }
}

}  // namespace pt::legacy
