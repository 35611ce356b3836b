#include <absl/strings/str_join.h>

#include <set>

#include "trainer/legacy/translator.h"

namespace pt::legacy {

void RefuseWhatIsMissing(const ModelConfig& model, const std::string& file) {
  const std::set<std::string> projections = {"",      "fc",      "trans_fc", "table",  "identity", "identity_offset",
                                             "slice", "dot_mul", "scaling",  "context"};
  std::map<std::string, std::vector<std::string>> missing;
  const auto note = [&](bool known, const std::string& what, const std::string& where) {
    if (!known && std::ranges::count(missing[what], '"' + where + '"') == 0) missing[what].push_back('"' + where + '"');
  };
  for (const LayerConfig& layer : model.layers()) {
    const std::string& type = layer.type();
    note(type == "data" || PlainLayers().contains(type) || CostLayers().contains(type), "the layer " + type,
         layer.name());
    note(IsKnownActivation(layer.active_type()), "the activation " + layer.active_type(), layer.name());
    for (const LayerInputConfig& input : layer.inputs()) {
      note(projections.contains(input.proj_conf().type()), "the projection " + input.proj_conf().type(), layer.name());
      note(!type.ends_with("batch_norm") || !input.has_image_conf() || input.image_conf().channels() == layer.size(),
           "the layer batch_norm on images", layer.name());
      note(input.input_layer_argument().empty(), "a layer's second output", layer.name());
    }
    for (const OperatorConfig& other : layer.operator_confs())
      note(other.type() == "dot_mul", "the operator " + other.type(), layer.name());
  }
  for (const ParameterConfig& parameter : model.parameters())
    note(!parameter.is_sparse(), "sparsely stored weights", parameter.name());
  note(model.type() == "nn" || model.type() == "recurrent_nn", "the network type " + model.type(), "root");
  if (missing.empty()) return;
  constexpr size_t kMostNamed = 3;
  std::string list;
  for (const auto& [what, places] : missing) {
    list += fmt::format("\n  {}, in {}{}", what,
                        absl::StrJoin(std::span(places).first(std::min(places.size(), kMostNamed)), ", "),
                        places.size() > kMostNamed ? fmt::format(" and {} more", places.size() - kMostNamed) : "");
  }
  throw UserError("{} uses what this program lacks:{}", file, list);
}

}  // namespace pt::legacy
