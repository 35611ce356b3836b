#include "trainer/legacy/translator.h"

#include <glog/logging.h>

#include <cmath>
#include <set>

namespace pt::legacy {
namespace {

const std::map<std::string, proto::Activation> kPlainActivations = {
    {"", proto::LINEAR},   {"linear", proto::LINEAR}, {"sigmoid", proto::SIGMOID},
    {"tanh", proto::TANH}, {"relu", proto::RELU},     {"softrelu", proto::SOFTPLUS}};

const std::map<std::string, proto::Function::Type> kFunctionActivations = {
    {"softmax", proto::Function::SOFTMAX},   {"sequence_softmax", proto::Function::SEQUENCE_SOFTMAX},
    {"exponential", proto::Function::EXP},   {"log", proto::Function::LOG},
    {"abs", proto::Function::ABS},           {"square", proto::Function::SQUARE},
    {"sqrt", proto::Function::SQUARE_ROOT},  {"reciprocal", proto::Function::RECIPROCAL},
    {"softsign", proto::Function::SOFTSIGN}, {"stanh", proto::Function::SOFT_TANH},
    {"brelu", proto::Function::BOUNDED_RELU}};

// Dropout was part of the step that applied the activation, which these skipped. Their weights were trained without it.
const std::set<std::string> kNeverDropped = {
    "recurrent", "gated_recurrent", "expand", "cos", "dot_prod", "scaling", "maxid", "slope_intercept", "crf_decoding"};

proto::Init InitOf(const ParameterConfig& parameter) {
  const auto inputs = static_cast<double>(parameter.dims().empty() ? parameter.size() : parameter.dims(0));
  const double spread =
      parameter.initial_smart() && !parameter.has_initial_std() ? 1 / std::sqrt(inputs) : parameter.initial_std();
  proto::Init init;
  if (spread == 0) {
    init.set_constant(parameter.initial_mean());
    return init;
  }
  parameter.initial_strategy() == 1 ? init.set_uniform(spread) : init.set_normal(spread);
  if (parameter.initial_mean() != 0) init.set_mean(parameter.initial_mean());
  return init;
}

}  // namespace

bool IsKnownActivation(const std::string& name) {
  return kPlainActivations.contains(name) || kFunctionActivations.contains(name);
}

Translator::Translator(const ModelConfig& old, DataLayers& data, Translation& out)
    : old_(old), data_(data), out_(out) {}

void Translator::Add(const LayerConfig& layer) {
  constexpr std::uint64_t kWidest = INT32_MAX;
  layer_ = &layer;
  first_emitted_ = model().layers_size();
  Require(layer.size() <= kWidest, "has a size above {}.", kWidest);
  if (layer.type() == "data") return Require(layer.size() > 0, "needs a size.");
  Require(!signals_.contains(layer.name()) && data_.Find(layer.name()) == nullptr, "has the name of another layer.");
  const bool cost = CostLayers().contains(layer.type());
  Signal signal = (cost ? CostLayers() : PlainLayers()).at(layer.type())(*this);
  if (layer.drop_rate() > 0 && (cost || kNeverDropped.contains(layer.type()))) {
    LOG(WARNING) << fmt::format("The drop_rate of \"{}\" is left out, since {} layers never applied theirs.",
                                layer.name(), layer.type());
  } else if (layer.drop_rate() > 0) {
    proto::Dropout& dropout = *Emit(signal).mutable_dropout();
    dropout.set_rate(layer.drop_rate());
    dropout.set_scale_in_testing(true);
  }
  if (!cost && layer.error_clipping_threshold() > 0) {
    EmitFunction(signal, proto::Function::CLIP_GRADIENT);
    Fresh(signal)->mutable_function()->set_limit(layer.error_clipping_threshold());
  }
  if (Fresh(signal) == nullptr) Emit(signal).mutable_add();
  Fresh(signal)->set_name(layer.name());
  signal.name = layer.name();
  signals_[layer.name()] = signal;
  first_emitted_ = model().layers_size();
}

const LayerInputConfig& Translator::InputConfig(int i) const {
  Require(i >= 0 && i < layer_->inputs_size(), "has too few inputs.");
  return layer_->inputs(i);
}

Signal Translator::Value(const std::string& name, Index width) {
  const DataLayer* source = data_.Find(name);
  if (source == nullptr) {
    if (!signals_.contains(name)) throw UserError("\"{}\" is read before any layer has that name.", name);
    return signals_[name];
  }
  const bool dense = source->kind == DataLayer::Kind::kDense;
  const std::string parts = source->level == 2 ? data_.Parts(name) : "";
  if (dense || (source->kind == DataLayer::Kind::kIndex && width == 1)) {
    const std::string slot = data_.Floats(name);
    return {slot, dense ? source->size : 1, source->level > 0 ? slot : "", parts};
  }
  if (width == 0) width = source->size;
  Signal& signal = one_hots_[{name, width}];
  if (!signal.name.empty()) return signal;
  const std::string slot = data_.Ids(name, width);
  signal = {slot, width, source->level > 0 ? slot : "", parts};
  proto::OneHot& one_hot = *Emit(signal).mutable_one_hot();
  one_hot.set_size(width);
  if (source->level > 0) one_hot.set_each(true);
  if (source->level > 0 && source->sparse()) {
    proto::Pooling& pool = *Emit(signal).mutable_pool();
    pool.set_type(proto::SUM);
    pool.set_parts(signal.steps = data_.Parts(name));
  }
  // Later layers read it too, so the layer in hand must not rename it.
  first_emitted_ = model().layers_size();
  return signal;
}

Signal Translator::InputIds(int i, Index below) {
  const std::string& name = InputConfig(i).input_layer_name();
  const DataLayer* source = data_.Find(name);
  Require(source != nullptr, "takes ids from \"{}\". Only a data layer can give them.", name);
  const std::string slot = data_.Ids(name, below);
  return {slot, 0, source->level > 0 ? slot : "", source->level == 2 ? data_.Parts(name) : ""};
}

proto::Layer& Translator::Emit(Signal& signal, std::span<const Signal> others) {
  proto::Layer& layer = *model().add_layers();
  layer.set_name(fmt::format("{}.{}", layer_->name(), model().layers_size()));
  layer.add_input(signal.name);
  for (const Signal& other : others) {
    layer.add_input(other.name);
    if (signal.steps.empty()) signal.steps = other.steps;
    if (signal.parts.empty()) signal.parts = other.parts;
  }
  signal = {layer.name(), signal.width, signal.steps, signal.parts};
  return layer;
}

void Translator::EmitFunction(Signal& signal, proto::Function::Type type, double scale) {
  proto::Function& function = *Emit(signal).mutable_function();
  if (type != proto::Function::IDENTITY) function.set_type(type);
  if (scale != 1) function.set_scale(scale);
}

proto::Layer* Translator::Fresh(const Signal& signal) {
  const int last = model().layers_size() - 1;
  return last >= first_emitted_ && model().layers(last).name() == signal.name ? model().mutable_layers(last) : nullptr;
}

const ParameterConfig& Translator::Parameter(const std::string& name) const {
  const auto found = std::ranges::find(old_.parameters(), name, &ParameterConfig::name);
  Require(found != old_.parameters().end(), "needs a parameter, and the config has none named \"{}\".", name);
  return *found;
}

// Returns whether this is its first use.
bool Translator::NoteWeight(const std::vector<Piece>& pieces, bool table) {
  const std::string& name = pieces[0].parameter;
  const auto [known, first] = out_.pieces.emplace(name, pieces);
  std::map<std::string, std::uint64_t> sizes;
  for (const Piece& piece : pieces) {
    sizes[piece.parameter] = piece.offset + piece.rows * piece.columns;
    const auto owner = owners_.try_emplace(piece.parameter, name, table).first->second;
    Require(known->second == pieces && owner == std::pair(name, table),
            "shares \"{}\" with a layer that uses it in another way, which is not supported.", piece.parameter);
  }
  for (const auto& [parameter, size] : sizes) {
    Require(size == Parameter(parameter).size(), "needs {} values in \"{}\", which has {}.", size, parameter,
            Parameter(parameter).size());
  }
  return first;
}

void Translator::Bind(proto::Layer& layer, const std::string& suffix, const std::vector<Piece>& pieces) {
  proto::NamedWeight& weight = *layer.add_weights();
  weight.set_suffix(suffix);
  weight.set_name(pieces[0].parameter);
  const proto::Init init = InitOf(Parameter(weight.name()));
  const bool usual = suffix == "bias" && init.has_constant() && init.constant() == 0;
  if (NoteWeight(pieces, layer.has_nce()) && !usual) *weight.mutable_init() = init;
}

std::string Translator::BindTable(proto::Layer& layer, const std::vector<Piece>& pieces) {
  const std::string& name = pieces[0].parameter;
  if (!NoteWeight(pieces, true)) return name;
  *layer.mutable_init() = InitOf(Parameter(name));
  proto::Table& table = *model().add_tables();
  table.set_name(name);
  table.mutable_vocabulary()->set_numbers(pieces[0].rows);
  return name;
}

bool Translator::BindBias(proto::Layer& layer, Index width, const std::string& suffix) {
  if (layer_->bias_parameter_name().empty()) return false;
  Bind(layer, suffix, {{layer_->bias_parameter_name(), 1, width}});
  return true;
}

void Translator::BindCrf(proto::Layer& layer, Index tags) {
  const std::string& parameter = InputConfig(0).input_parameter_name();
  Bind(layer, "weight", {{parameter, 2, tags}, {parameter, tags, tags, true, 2 * tags, 2}});
}

Signal Translator::Combine(std::vector<Signal> terms, bool side_by_side) {
  Require(!terms.empty(), "has no inputs.");
  Signal signal = terms[0];
  proto::Layer* last = Fresh(signal);
  if (terms.size() == 1 && last != nullptr && last->has_fc()) {
    if (BindBias(*last, signal.width)) last->mutable_fc()->clear_bias();
    Activate(signal, [&](proto::Activation activation) { last->mutable_fc()->set_activation(activation); });
    return signal;
  }
  proto::Combine* combine = nullptr;
  const auto emit = [&]() -> proto::Layer& {
    proto::Layer& layer = Emit(signal, std::span(terms).subspan(1));
    combine = side_by_side ? layer.mutable_concat() : layer.mutable_add();
    return layer;
  };
  for (size_t i = 1; side_by_side && i < terms.size(); ++i) signal.width += terms[i].width;
  if (terms.size() > 1 || !layer_->bias_parameter_name().empty()) {
    if (BindBias(emit(), signal.width)) combine->set_bias(true);
  }
  Activate(signal, [&](proto::Activation activation) {
    if (combine == nullptr) emit();
    combine->set_activation(activation);
  });
  return signal;
}

void Translator::Activate(Signal& signal, absl::FunctionRef<void(proto::Activation)> fused) {
  const std::string& name = layer_->active_type();
  const std::string before = signal.name;
  // A cross-entropy is exact only from what comes before the sigmoid or the softmax.
  const bool feeds_cost = std::ranges::any_of(old_.layers(), [&](const LayerConfig& other) {
    return other.type().ends_with("_cross_entropy") && !other.inputs().empty() &&
           other.inputs(0).input_layer_name() == layer_->name();
  });
  if (name == "sigmoid" && feeds_cost) {
    Emit(signal).mutable_add()->set_activation(proto::SIGMOID);
    signal.logits = before;
  } else if (const auto function = kFunctionActivations.find(name); function != kFunctionActivations.end()) {
    EmitFunction(signal, function->second, name == "stanh" ? 1.7159 : 1);
    if (name == "brelu") Fresh(signal)->mutable_function()->set_limit(24);
    if (name == "softmax") signal.logits = before;
  } else if (PlainActivation(name) != proto::LINEAR) {
    fused(PlainActivation(name));
  }
}

proto::Activation Translator::PlainActivation(const std::string& name) const {
  Require(kPlainActivations.contains(name), "cannot take the activation \"{}\".", name);
  return kPlainActivations.at(name);
}

}  // namespace pt::legacy
