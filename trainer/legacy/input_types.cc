#include <algorithm>
#include <set>

#include "trainer/legacy/data_layers.h"

namespace pt::legacy {
namespace {

bool IsAnyOf(const std::string& text, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, text) > 0;
}

void InferKinds(const ModelConfig& model, std::map<std::string, DataLayer>& layers) {
  std::set<std::string> sparse;
  for (const ParameterConfig& parameter : model.parameters()) {
    if (UpdatesSparsely(parameter)) sparse.insert(parameter.name());
  }
  for (const LayerConfig& layer : model.layers()) {
    // A label is the first input after the first that has no parameter.
    bool labelled = false;
    for (int i = 0; i < layer.inputs_size(); ++i) {
      const LayerInputConfig& input = layer.inputs(i);
      const bool label = i > 0 && !input.has_input_parameter_name() && !std::exchange(labelled, true);
      const auto found = layers.find(input.input_layer_name());
      if (found == layers.end() || found->second.kind == DataLayer::Kind::kIndex) continue;
      if (input.proj_conf().type() == "table" ||
          (label && IsAnyOf(layer.type(), {"multi-class-cross-entropy", "nce", "hsigmoid", "crf", "crf_decoding",
                                           "huber", "huber_classification"}))) {
        found->second.kind = DataLayer::Kind::kIndex;
      } else if (label ? layer.type() == "multi_binary_label_cross_entropy" && found->second.size > 1
                       : layer.type() != "nce" && sparse.contains(input.input_parameter_name())) {
        found->second.kind = DataLayer::Kind::kSparse;
      }
    }
  }
}

// Raises the levels that one layer ties together. Returns whether any changed.
bool RaiseLevels(const LayerConfig& layer, std::map<std::string, int>& levels) {
  bool changed = false;
  const auto raise = [&](const std::string& name, int level) {
    changed |= level > levels[name];
    levels[name] = std::max(levels[name], level);
  };
  if (layer.inputs().empty()) return false;
  const std::string& first = layer.inputs(0).input_layer_name();
  const int nested = layer.trans_type() == "seq" ? 1 : 0;
  if (IsAnyOf(layer.type(), {"average", "max", "seqlastins"})) {
    raise(first, 1 + nested);
    raise(layer.name(), layer.seq_pool_stride() > 0 ? 1 : nested);
    return changed;
  }
  const bool expand = layer.type() == "expand";
  if (expand) raise(first, nested);
  int level = std::max(levels[layer.name()], expand ? 1 + nested : 0);
  if (IsAnyOf(layer.type(), {"recurrent", "lstmemory", "gated_recurrent", "crf", "crf_decoding", "lambda_cost"}) ||
      layer.active_type() == "sequence_softmax" ||
      std::ranges::any_of(layer.inputs(), [](const auto& input) { return input.proj_conf().type() == "context"; })) {
    level = std::max(level, 1);
  }
  // What is expanded, and the weight of a whole sequence, keep their own levels.
  const int end = layer.type() == "crf" ? std::min(layer.inputs_size(), 2) : layer.inputs_size();
  for (int i = expand ? 1 : 0; i < end; ++i) level = std::max(level, levels[layer.inputs(i).input_layer_name()]);
  for (int i = expand ? 1 : 0; i < end; ++i) raise(layer.inputs(i).input_layer_name(), level);
  raise(layer.name(), level);
  return changed;
}

}  // namespace

void InferInputTypes(const ModelConfig& model, std::map<std::string, DataLayer>& layers) {
  InferKinds(model, layers);
  std::map<std::string, int> levels;
  for (bool changed = true; changed;) {
    changed = false;
    for (const LayerConfig& layer : model.layers()) changed |= RaiseLevels(layer, levels);
  }
  for (auto& [name, layer] : layers) layer.level = levels[name];
}

}  // namespace pt::legacy
