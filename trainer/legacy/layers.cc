// The old layers that are not costs.
#include "trainer/legacy/translator.h"

namespace pt::legacy {
namespace {

std::vector<Signal> AllInputs(Translator& t) {
  std::vector<Signal> inputs;
  inputs.reserve(t.layer().inputs_size());
  for (int i = 0; i < t.layer().inputs_size(); ++i) inputs.push_back(t.Input(i));
  return inputs;
}

Signal FromAddTo(Translator& t) { return t.Combine(AllInputs(t)); }
Signal FromConcat(Translator& t) { return t.Combine(AllInputs(t), true); }

// fc, mixed and concat2.
Signal FromProjections(Translator& t) {
  const bool concat = t.layer().type() == "concat2";
  std::vector<Signal> terms;
  for (int i = 0; i < t.layer().inputs_size(); ++i) {
    const ProjectionConfig& config = t.InputConfig(i).proj_conf();
    if (t.layer().type().ends_with("fc")) {
      terms.push_back(Project(t, i, "fc", t.size()));
    } else if (config.has_type() || concat) {
      terms.push_back(
          Project(t, i, config.type(), concat ? static_cast<std::uint32_t>(config.output_size()) : t.size()));
    }
  }
  for (const OperatorConfig& product : t.layer().operator_confs()) {
    t.Require(product.input_indices_size() == 2, "needs two inputs for dot_mul.");
    Signal& term = terms.emplace_back(t.Input(product.input_indices(0)));
    t.Emit(term, std::array{t.Input(product.input_indices(1))}).mutable_multiply();
    if (product.dotmul_scale() != 1) t.EmitFunction(term, proto::Function::IDENTITY, product.dotmul_scale());
  }
  return t.Combine(terms, concat);
}

// cos, dot_prod and scaling.
Signal FromPair(Translator& t) {
  Signal signal = t.Input(0);
  const std::array other = {t.Input(1)};
  proto::Layer& layer = t.Emit(signal, other);
  signal.width = t.layer().type() == "scaling" ? other[0].width : 1;
  if (t.layer().type() == "scaling") layer.mutable_multiply();
  if (t.layer().type() == "dot_prod") layer.mutable_dot();
  if (t.layer().type() == "cos") layer.mutable_cosine()->set_scale(t.layer().cos_scale());
  return signal;
}

Signal FromSlopeIntercept(Translator& t) {
  Signal signal = t.Input(0);
  t.EmitFunction(signal, proto::Function::IDENTITY, t.layer().slope());
  t.Fresh(signal)->mutable_function()->set_shift(t.layer().intercept());
  return signal;
}

Signal FromMaxId(Translator& t) {
  Signal signal = t.Input(0);
  proto::Argmax& argmax = *t.Emit(signal).mutable_argmax();
  argmax.set_k(signal.width = std::max(t.layer().beam_size(), 1U));
  return signal;
}

Signal FromBatchNorm(Translator& t) {
  const LayerConfig& old = t.layer();
  t.Require(!old.has_use_global_stats() || old.use_global_stats(),
            "tests with each batch's own statistics, which is not supported.");
  Signal signal = t.Input(0);
  proto::Layer& layer = t.Emit(signal);
  proto::BatchNorm& norm = *layer.mutable_batch_norm();
  norm.set_momentum(old.moving_average_fraction());
  norm.set_epsilon(old.epsilon());
  int i = 0;
  for (const char* suffix : {"scale", "mean", "variance"})
    t.Bind(layer, suffix, {{t.InputConfig(i++).input_parameter_name(), 1, signal.width}});
  // Without a parameter, the shift keeps the name by which the optimizer freezes it.
  if (!t.BindBias(layer, signal.width, "shift")) {
    proto::NamedWeight& shift = *layer.add_weights();
    shift.set_suffix("shift");
    shift.set_name(old.name() + ".no_shift");
  }
  t.Activate(signal, [&](proto::Activation activation) { norm.set_activation(activation); });
  return signal;
}

Signal FromFactorization(Translator& t) {
  const Index factors = t.layer().factor_size();
  const DataLayer* source = t.InputData(0);
  if (source == nullptr || !source->sparse()) {
    Signal signal = t.Input(0);
    proto::Layer& layer = t.Emit(signal);
    layer.mutable_factorization()->set_size(factors);
    t.Bind(layer, "weight", {{t.InputConfig(0).input_parameter_name(), std::exchange(signal.width, 1), factors, true}});
    return t.Combine({signal});
  }
  // Half of the square of the rows' sum, less half of the sum of their squares.
  Signal sum = Project(t, 0, "table", factors);
  t.Emit(sum, std::array{sum}).mutable_dot()->set_scale(0.5);
  Signal squares = t.InputIds(0, 0);
  proto::Embedding& rows = *t.Emit(squares).mutable_embedding();
  rows.set_size(factors);
  rows.set_pool(proto::NONE);
  rows.set_table(t.InputConfig(0).input_parameter_name());
  t.Emit(squares, std::array{squares}).mutable_dot()->set_scale(-0.5);
  proto::Pooling& pool = *t.Emit(squares).mutable_pool();
  pool.set_type(proto::SUM);
  if (!sum.steps.empty()) pool.set_parts(sum.steps);
  squares.steps = sum.steps;
  sum.width = 1;
  return t.Combine({sum, squares});
}

proto::Pool PoolOf(const Translator& t) {
  const LayerConfig& old = t.layer();
  if (old.type() == "max") return proto::MAX;
  if (old.type() == "seqlastins") return old.select_first() ? proto::FIRST : proto::LAST;
  if (old.average_strategy() == "sum") return proto::SUM;
  if (old.average_strategy() == "squarerootn") return proto::SQRT;
  t.Require(old.average_strategy() == "average", "has the unknown strategy \"{}\".", old.average_strategy());
  return proto::MEAN;
}

Signal FromPooling(Translator& t) {
  const LayerConfig& old = t.layer();
  Signal signal = t.Input(0);
  // A vector is a sequence of one step.
  if (signal.steps.empty() && !old.output_max_index()) return t.Combine({signal});
  std::string parts;
  if (old.seq_pool_stride() > 0) {
    parts = t.data().Windows(signal.steps, old.seq_pool_stride(), old.select_first());
  } else if (old.trans_type() == "seq") {
    parts = signal.parts;
    t.Require(!parts.empty(), "pools sub-sequences, and its input has none.");
  }
  proto::Pooling& pool = *t.Emit(signal).mutable_pool();
  pool.set_type(PoolOf(t));
  if (!parts.empty()) pool.set_parts(parts);
  if (old.output_max_index()) pool.set_places(true);
  signal.steps = parts;
  signal.parts.clear();
  return t.Combine({signal});
}

Signal FromExpand(Translator& t) {
  Signal signal = t.Input(0);
  const DataLayer* source = t.InputData(1);
  const Signal like = source != nullptr && source->kind == DataLayer::Kind::kIndex ? t.InputIds(1, 0) : t.Input(1);
  const bool nested = t.layer().trans_type() == "seq";
  t.Require(!nested || !like.parts.empty(), "expands over sub-sequences, and its second input has none.");
  if (like.steps.empty()) return t.Combine({signal});
  if (!nested && !signal.steps.empty()) {
    // Such a sequence had to have one step.
    t.Emit(signal).mutable_pool()->set_type(proto::FIRST);
  }
  proto::Repeat& repeat = *t.Emit(signal).mutable_repeat();
  repeat.set_steps(signal.steps = like.steps);
  signal.parts = like.parts;
  if (nested) repeat.set_parts(like.parts);
  return t.Combine({signal});
}

Signal FromRecurrent(Translator& t) {
  const LayerConfig& old = t.layer();
  const bool lstm = old.type() == "lstmemory";
  const bool gru = old.type() == "gated_recurrent";
  const Index h = t.size();
  const Index gates = (lstm ? 4 : gru ? 3 : 1) * h;
  Signal signal = t.Input(0);
  t.Require(signal.width == gates, "needs an input of width {}, and has {}.", gates, signal.width);
  signal.width = h;
  proto::Layer& layer = t.Emit(signal);
  proto::Recurrence& cell = *layer.mutable_recurrence();
  cell.set_cell(lstm ? proto::Recurrence::LSTM : gru ? proto::Recurrence::GRU : proto::Recurrence::PLAIN);
  if (old.reversed()) cell.set_backward(true);
  cell.set_activation(t.PlainActivation(old.active_type()));
  if (lstm || gru) cell.set_gate_activation(t.PlainActivation(old.active_gate_type()));
  if (lstm) cell.set_state_activation(t.PlainActivation(old.active_state_type()));
  const std::string& parameter = t.InputConfig(0).input_parameter_name();
  std::vector<Piece> pieces = {{parameter, h, gru ? 2 * h : gates, true}};
  if (gru) pieces.push_back({parameter, h, h, true, 2 * h * h, 2 * h});
  t.Bind(layer, "weight", pieces);
  if (!t.BindBias(layer, lstm ? 7 * h : gates)) cell.set_bias(false);
  return signal;
}

Signal FromCrfDecoding(Translator& t) {
  const Signal scores = t.Input(0);
  const auto decode = [&](Signal& signal) -> proto::Crf& {
    proto::Layer& layer = t.Emit(signal);
    t.BindCrf(layer, std::exchange(signal.width, 1));
    return *layer.mutable_viterbi();
  };
  Signal tags = scores;
  decode(tags);
  if (t.layer().inputs_size() == 1) return tags;
  Signal errors = scores;
  decode(errors).set_label(t.InputIds(1, scores.width).name);
  errors.ids = tags.name;
  return errors;
}

}  // namespace

const std::map<std::string, LayerRule>& PlainLayers() {
  static const std::map<std::string, LayerRule> kRules = {
      {"fc", FromProjections},
      {"mkldnn_fc", FromProjections},
      {"mixed", FromProjections},
      {"concat2", FromProjections},
      {"addto", FromAddTo},
      {"mkldnn_addto", FromAddTo},
      {"concat", FromConcat},
      {"mkldnn_concat", FromConcat},
      {"cos", FromPair},
      {"dot_prod", FromPair},
      {"scaling", FromPair},
      {"slope_intercept", FromSlopeIntercept},
      {"maxid", FromMaxId},
      {"batch_norm", FromBatchNorm},
      {"cudnn_batch_norm", FromBatchNorm},
      {"mkldnn_batch_norm", FromBatchNorm},
      {"factorization_machine", FromFactorization},
      {"average", FromPooling},
      {"max", FromPooling},
      {"seqlastins", FromPooling},
      {"expand", FromExpand},
      {"recurrent", FromRecurrent},
      {"lstmemory", FromRecurrent},
      {"gated_recurrent", FromRecurrent},
      {"crf_decoding", FromCrfDecoding},
  };
  return kRules;
}

}  // namespace pt::legacy
