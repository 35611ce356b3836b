#include "trainer/legacy/translator.h"

namespace pt::legacy {
namespace {

// Of x against input `label`, with the input after that as the weight if there is one.
Signal EmitCost(Translator& t, Signal x, int label, proto::Cost::Type type, bool logits) {
  std::vector<Signal> others = {t.Input(label, x.width)};
  if (const DataLayer* source = t.InputData(label); t.layer().type() == "multi_binary_label_cross_entropy" &&
                                                    (source == nullptr || source->kind == DataLayer::Kind::kDense)) {
    // A dense label is 1 above a half, and else 0. No float lies on this ramp.
    t.EmitFunction(others[0], proto::Function::IDENTITY, 1 << 24);
    t.Fresh(others[0])->mutable_function()->set_shift(-(1 << 23));
    t.EmitFunction(others[0], proto::Function::BOUNDED_RELU);
    t.Fresh(others[0])->mutable_function()->set_limit(1);
  }
  if (t.layer().inputs_size() > label + 1) others.push_back(t.Input(label + 1, 1));
  proto::Layer& layer = t.Emit(x, others);
  layer.mutable_cost()->set_type(type);
  if (logits) layer.mutable_cost()->set_logits(true);
  if (others.size() > 1) layer.mutable_cost()->set_weighted(true);
  if (t.layer().type() == "huber_regression") layer.mutable_cost()->set_delta(t.layer().delta());
  if (t.layer().coeff() != 1 && t.layer().type() != "rank-cost") layer.set_loss_weight(t.layer().coeff());
  x.width = 1;
  return x;
}

template <proto::Cost::Type kType>
Signal FromComparison(Translator& t) {
  Signal x = t.Input(0);
  const auto source = std::ranges::find(t.old().layers(), x.name, &LayerConfig::name);
  const bool logits =
      !x.logits.empty() &&
      kType == (source->active_type() == "softmax" ? proto::Cost::CROSS_ENTROPY : proto::Cost::BINARY_CROSS_ENTROPY);
  if (logits) x.name = x.logits;
  return EmitCost(t, x, 1, kType, logits);
}

Signal FromRankCost(Translator& t) {
  Signal margin = t.Input(0);
  Signal other = t.Input(1);
  t.EmitFunction(other, proto::Function::IDENTITY, -1);
  t.Emit(margin, std::array{other}).mutable_add();
  return EmitCost(t, margin, 2, proto::Cost::BINARY_CROSS_ENTROPY, true);
}

Signal FromSumCost(Translator& t) {
  Signal signal = t.Input(0);
  t.Emit(signal).mutable_cost()->set_type(proto::Cost::TOTAL);
  return signal;
}

// The inputs with a parameter come first. They go side by side, and so do their matrices of `rows` rows.
struct Features {
  Features(Translator& t, Index rows) {
    Index width = 0;
    for (int i = 0; t.InputConfig(i).has_input_parameter_name(); ++i) {
      const Index columns = inputs.emplace_back(t.Input(i)).width;
      pieces.push_back(
          {.parameter = t.InputConfig(i).input_parameter_name(), .rows = rows, .columns = columns, .to_column = width});
      width += columns;
    }
    t.Require(!inputs.empty(), "needs an input with a parameter.");
  }

  int count() const { return static_cast<int>(inputs.size()); }
  proto::Layer& Emit(Translator& t) { return t.Emit(inputs[0], std::span(inputs).subspan(1)); }

  std::vector<Signal> inputs;
  std::vector<Piece> pieces;
};

std::string NumberSlotOf(Translator& t, int i) {
  t.Require(t.InputData(i) != nullptr, "takes input {} from a layer. Only a data layer is supported there.", i + 1);
  return t.Input(i, 1).name;
}

Signal FromNce(Translator& t) {
  const LayerConfig& old = t.layer();
  const Index classes = old.num_classes();
  Features features(t, classes);
  proto::Layer& layer = features.Emit(t);
  t.Require(features.inputs[0].steps.empty(), "is applied to each step of a sequence, which is not supported.");
  proto::Nce& nce = *layer.mutable_nce();
  nce.set_label(t.InputIds(features.count(), classes).name);
  nce.set_table(t.BindTable(layer, features.pieces));
  nce.set_loss(proto::Nce::SIGMOID_NCE);
  nce.set_negatives(old.num_neg_samples());
  nce.set_group_size(1);
  if (old.neg_sampling_dist().empty()) {
    nce.mutable_noise()->mutable_uniform();
  } else {
    *nce.mutable_noise()->mutable_listed()->mutable_weight() = old.neg_sampling_dist();
  }
  if (old.bias_parameter_name().empty()) {
    nce.set_bias(false);
  } else {
    t.Bind(layer, "bias", {{old.bias_parameter_name(), classes, 1}});
  }
  if (old.inputs_size() > features.count() + 1) nce.set_weight(NumberSlotOf(t, features.count() + 1));
  return features.inputs[0];
}

Signal FromHsigmoid(Translator& t) {
  const Index classes = t.layer().num_classes();
  Features features(t, classes - 1);
  proto::Layer& layer = features.Emit(t);
  proto::TreeSoftmax& tree = *layer.mutable_tree_softmax();
  tree.set_label(t.InputIds(features.count(), classes).name);
  tree.set_classes(classes);
  t.Bind(layer, "weight", features.pieces);
  if (!t.BindBias(layer, classes - 1)) tree.set_bias(false);
  return features.inputs[0];
}

Signal FromCrf(Translator& t) {
  Signal signal = t.Input(0);
  const Index tags = signal.width;
  proto::Layer& layer = t.Emit(signal);
  layer.mutable_crf()->set_label(t.InputIds(1, tags).name);
  if (t.layer().inputs_size() > 2) layer.mutable_crf()->set_weight(NumberSlotOf(t, 2));
  if (t.layer().coeff() != 1) layer.set_loss_weight(t.layer().coeff());
  t.BindCrf(layer, tags);
  return signal;
}

// The old layer logged the NDCG as its cost. Here that is a metric.
Signal FromLambdaCost(Translator& t) {
  Signal signal = t.Input(0);
  proto::Metric& metric = *t.model().add_metrics();
  metric.set_name(t.layer().name() + ".ndcg");
  proto::Metric::Measure& ndcg = *metric.mutable_measure();
  ndcg.set_type(proto::Metric::Measure::SEQUENCE_NDCG);
  ndcg.add_input(signal.name);
  ndcg.add_input(NumberSlotOf(t, 1));
  ndcg.set_k(t.layer().ndcg_num());
  proto::ListRank& rank = *t.Emit(signal).mutable_list_rank();
  rank.set_label(ndcg.input(1));
  rank.set_k(ndcg.k());
  if (t.layer().max_sort_size() > 0) rank.set_places(t.layer().max_sort_size());
  return signal;
}

}  // namespace

const std::map<std::string, LayerRule>& CostLayers() {
  static const std::map<std::string, LayerRule> kRules = {
      {"multi-class-cross-entropy", FromComparison<proto::Cost::CROSS_ENTROPY>},
      {"soft_binary_class_cross_entropy", FromComparison<proto::Cost::BINARY_CROSS_ENTROPY>},
      {"multi_binary_label_cross_entropy", FromComparison<proto::Cost::BINARY_CROSS_ENTROPY>},
      {"square_error", FromComparison<proto::Cost::SQUARED>},
      {"smooth_l1", FromComparison<proto::Cost::HUBER>},
      {"huber_regression", FromComparison<proto::Cost::HUBER>},
      {"huber", FromComparison<proto::Cost::MODIFIED_HUBER>},
      {"huber_classification", FromComparison<proto::Cost::MODIFIED_HUBER>},
      {"rank-cost", FromRankCost},
      {"sum_cost", FromSumCost},
      {"nce", FromNce},
      {"hsigmoid", FromHsigmoid},
      {"crf", FromCrf},
      {"lambda_cost", FromLambdaCost},
  };
  return kRules;
}

}  // namespace pt::legacy
