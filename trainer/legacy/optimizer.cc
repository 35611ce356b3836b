#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <set>

#include "trainer/legacy/translator.h"

namespace pt::legacy {
namespace {

const std::map<std::string, proto::Adaptive::Scale> kScales = {
    {"momentum", proto::Adaptive::ONE},       {"sparse_momentum", proto::Adaptive::ONE},
    {"torch_momentum", proto::Adaptive::ONE}, {"adagrad", proto::Adaptive::ADAGRAD},
    {"adadelta", proto::Adaptive::ADADELTA},  {"decayed_adagrad", proto::Adaptive::DECAYED_ADAGRAD},
    {"adamax", proto::Adaptive::ADAMAX},      {"rmsprop", proto::Adaptive::CENTERED_RMSPROP}};

// Batch norm's running statistics, which no optimizer updates.
bool IsStatistic(const proto::NamedWeight& weight) {
  return weight.suffix() == "mean" || weight.suffix() == "variance";
}

void SetMethod(const OptimizationConfig& old, const ParameterConfig& parameter, proto::Update& update) {
  if (old.learning_method() == "adam") {
    proto::Adam& adam = *update.mutable_adam();
    adam.set_beta1(old.adam_beta1());
    adam.set_beta2(old.adam_beta2());
    adam.set_epsilon(old.adam_epsilon());
    return adam.set_early_epsilon(true);
  }
  if (!kScales.contains(old.learning_method()))
    throw UserError("the learning_method \"{}\" is unknown.", old.learning_method());
  const proto::Adaptive::Scale scale = kScales.at(old.learning_method());
  const bool proximal = parameter.decay_rate() > 0 && (UpdatesSparsely(parameter) || parameter.decay_rate_l1() > 0 ||
                                                       parameter.num_batches_regularization() > 1);
  if (scale == proto::Adaptive::ONE && parameter.momentum() == 0 && !proximal) {
    update.mutable_sgd();
    return;
  }
  proto::Adaptive& rule = *update.mutable_adaptive();
  const bool adamax = scale == proto::Adaptive::ADAMAX;
  rule.set_scale(scale);
  rule.set_momentum(adamax ? old.adam_beta1() : parameter.momentum());
  if (scale > proto::Adaptive::ADAGRAD) rule.set_decay(adamax ? old.adam_beta2() : old.ada_rou());
  // Adamax had no epsilon, and divided 0 by 0 where there had been no gradient.
  if (scale > proto::Adaptive::ONE) rule.set_epsilon(adamax ? 1e-30 : old.ada_epsilon());
  if (proximal) rule.set_proximal(true);
  if (old.learning_method() == "torch_momentum") rule.set_dampened(true);
}

proto::Update UpdateOf(const OptimizationConfig& old, const ParameterConfig& parameter) {
  proto::Update update;
  if (parameter.is_static()) {
    update.set_frozen(true);
    return update;
  }
  if (parameter.learning_rate() != 1) update.set_learning_rate(old.learning_rate() * parameter.learning_rate());
  SetMethod(old, parameter, update);
  if (parameter.decay_rate() > 0) update.set_l2(parameter.decay_rate());
  if (parameter.decay_rate_l1() > 0) update.set_l1(parameter.decay_rate_l1());
  if (parameter.gradient_clipping_threshold() > 0) update.set_clip_value(parameter.gradient_clipping_threshold());
  return update;
}

void SetStages(const OptimizationConfig& old, proto::Schedule::Stages& stages) {
  if (old.learning_rate_schedule() == "pass_manual") stages.set_in_passes(true);
  for (const absl::string_view text : absl::StrSplit(old.learning_rate_args(), ',')) {
    const std::pair<std::string, std::string> halves = absl::StrSplit(text, absl::MaxSplits(':', 1));
    std::uint64_t until = 0;
    double scale = 0;
    if (!absl::SimpleAtoi(halves.first, &until) || !absl::SimpleAtod(halves.second, &scale)) {
      throw UserError("learning_rate_args is \"{}\", and must be like \"1000:1,5000:0.1\".", old.learning_rate_args());
    }
    proto::Schedule::Stages::Stage& stage = *stages.add_stage();
    stage.set_until(until);
    stage.set_scale(scale);
  }
}

void SetSchedule(const OptimizationConfig& old, proto::OptimizerConfig& optimizer) {
  using Curve = proto::Schedule::Curve;
  const std::map<std::string, Curve::Form> forms = {{"poly", Curve::INVERSE_POWER},
                                                    {"caffe_poly", Curve::POWER},
                                                    {"exp", Curve::EXPONENTIAL},
                                                    {"discexp", Curve::STAIRCASE},
                                                    {"linear", Curve::LINE}};
  const std::string& name = old.learning_rate_schedule();
  const double a = old.learning_rate_decay_a();
  const double b = old.learning_rate_decay_b();
  // Adagrad and Adamax never followed the schedule.
  if (name == "constant" || (name == "poly" && a * b == 0) || old.learning_method() == "adagrad" ||
      old.learning_method() == "adamax")
    return;
  if (name == "manual" || name == "pass_manual") return SetStages(old, *optimizer.mutable_schedule()->mutable_stages());
  if (!forms.contains(name)) throw UserError("the learning_rate_schedule \"{}\" is unknown.", name);
  Curve& curve = *optimizer.mutable_schedule()->mutable_by_examples();
  // The old line was in rates, and this one is in factors on the rate.
  const double unit = name == "linear" && old.learning_rate() > 0 ? old.learning_rate() : 1;
  curve.set_form(forms.at(name));
  curve.set_a(a / unit);
  curve.set_b(b / unit);
}

// Weights with the same settings share an entry.
void AddUpdate(const std::string& weight, const proto::Update& update, proto::OptimizerConfig& optimizer) {
  for (proto::Update& entry : *optimizer.mutable_parameters()) {
    proto::Update settings = entry;
    settings.clear_name();
    if (settings.SerializeAsString() == update.SerializeAsString()) return entry.add_name(weight);
  }
  (*optimizer.add_parameters() = update).add_name(weight);
}

const ParameterConfig& Named(const TrainerConfig& old, const std::string& name) {
  return *std::ranges::find(old.model_config().parameters(), name, &ParameterConfig::name);
}

// An entry also reaches the weights of a layer or a table of its name. Those get a later one that sets every field.
void RestateOvershadowed(const TrainerConfig& old, Translation& out) {
  proto::OptimizerConfig& optimizer = *out.config.mutable_optimizer();
  const auto restate = [&](const std::string& weight, const std::string& owner) {
    if (!out.pieces.contains(weight) || !out.pieces.contains(owner)) return;
    const proto::Update own = UpdateOf(old.opt_config(), Named(old, weight));
    if (own.SerializeAsString() == UpdateOf(old.opt_config(), Named(old, owner)).SerializeAsString()) return;
    proto::Update whole;
    whole.set_learning_rate(optimizer.learning_rate());
    whole.set_clip_value(optimizer.clip_value());
    whole.set_l1(0);
    whole.set_l2(0);
    whole.set_frozen(false);
    whole.MergeFrom(own);
    AddUpdate(weight, whole, optimizer);
  };
  for (const proto::Layer& layer : out.config.model().layers()) {
    restate(layer.has_nce() ? layer.nce().table() : layer.embedding().table(), layer.name());
    for (const proto::NamedWeight& weight : layer.weights()) {
      if (IsStatistic(weight)) continue;
      restate(weight.name(), layer.name());
      restate(weight.name(), layer.nce().table());
    }
  }
}

}  // namespace

std::vector<std::string> TranslateOptimizer(const TrainerConfig& old, bool remote, Translation& out) {
  const OptimizationConfig& settings = old.opt_config();
  proto::OptimizerConfig& optimizer = *out.config.mutable_optimizer();
  proto::ModelConfig& model = *out.config.mutable_model();
  std::vector<std::string> problems;
  const auto require = [&](bool holds, const std::string& problem) {
    if (!holds) problems.push_back(problem);
  };
  require(old.has_opt_config(), "it has no optimizer: dump it again with --whole");
  require(settings.algorithm() == "sgd" || settings.algorithm() == "async_sgd",
          "the algorithm " + settings.algorithm() + " is not supported");
  require(settings.average_window() == 0, "weight averaging is not supported: set average_window to 0");
  require(settings.num_batches_per_send_parameter() == 1 && settings.num_batches_per_get_parameter() == 1,
          "local steps between exchanges are not supported: set num_batches_per_send_parameter and "
          "num_batches_per_get_parameter to 1");
  require(!remote || settings.shrink_parameter_value() == 0, "shrink_parameter_value is not supported");
  if (remote && settings.algorithm() == "async_sgd") out.config.mutable_cluster()->set_max_staleness(1);

  model.set_sum_loss(true);
  if (old.has_opt_config()) {
    optimizer.set_batch_size(std::max(settings.batch_size(), 0));
    optimizer.set_learning_rate(settings.learning_rate());
  }
  optimizer.mutable_sgd();
  if (settings.gradient_clipping_threshold() > 0) optimizer.set_clip_value(settings.gradient_clipping_threshold());
  SetSchedule(settings, optimizer);

  std::set<std::string> statistics;
  for (const proto::Layer& layer : model.layers()) {
    for (const proto::NamedWeight& weight : layer.weights()) {
      if (IsStatistic(weight)) statistics.insert(weight.name());
      if (out.pieces.contains(weight.name())) continue;
      proto::Update frozen;
      frozen.set_frozen(true);
      AddUpdate(weight.name(), frozen, optimizer);
    }
  }
  for (const auto& [name, pieces] : out.pieces) {
    if (statistics.contains(name)) continue;
    const ParameterConfig& parameter = Named(old, name);
    const proto::Update update = UpdateOf(settings, parameter);
    require(parameter.update_hooks().empty(), "pruning, as of \"" + name + "\", is not supported");
    for (const Piece& piece : pieces) {
      require(UpdateOf(settings, Named(old, piece.parameter)).SerializeAsString() == update.SerializeAsString(),
              "\"" + name + "\" and \"" + piece.parameter + "\" become one weight, and are updated differently");
    }
    if (!update.has_sgd() || update.ByteSizeLong() > 2) AddUpdate(name, update, optimizer);
    // Where a step without a gradient changes nothing, updating the batch's rows alone comes to the same.
    const bool idle = update.frozen() || ((update.has_sgd() || settings.learning_method() == "adagrad") &&
                                          parameter.momentum() == 0 && !update.has_l1() && !update.has_l2());
    const auto table = std::ranges::find(*model.mutable_tables(), name, &proto::Table::name);
    if (table != model.mutable_tables()->end() && !UpdatesSparsely(parameter) && !idle) table->set_dense_updates(true);
  }
  RestateOvershadowed(old, out);
  return problems;
}

}  // namespace pt::legacy
