#include "trainer/model/network.h"

#include <algorithm>

#include "trainer/model/layers/register.h"
#include "trainer/model/metrics/choose.h"
#include "trainer/params/row_lifetimes.h"
#include "trainer/params/update_settings.h"

namespace pt {
namespace {

void LimitLifetimes(Graph& graph, const proto::Table& config, const std::string& path, int table) {
  // The ledger counts in floats.
  constexpr std::uint32_t kMostToAdmit = 1'000'000;
  constexpr std::uint64_t kMostToExpire = 1'000'000'000'000;
  if (graph.spec.tables[table].dense) {
    throw ConfigError(
        path,
        "the table \"{}\" is one matrix with a row for every class, so admit_after and expire_after cannot apply.",
        config.name());
  }
  if (config.admit_after() > kMostToAdmit) throw ConfigError(path, "admit_after must be at most {}.", kMostToAdmit);
  if (config.expire_after() > kMostToExpire) throw ConfigError(path, "expire_after must be at most {}.", kMostToExpire);
  const std::string ledger = config.name() + ".ledger";
  if (std::ranges::count(graph.spec.tables, ledger, &TableSpec::name) +
          std::ranges::count(graph.spec.weights, ledger, &WeightSpec::name) >
      0) {
    throw ConfigError(path, "the name \"{}\" is needed for this table's counts. Rename what has it.", ledger);
  }
  graph.spec.tables[table].admit_after = config.admit_after();
  graph.spec.tables[table].expire_after = static_cast<Index>(config.expire_after());
  AddLedger(graph.spec, table);
  graph.plan.tables.push_back({ledger});
}

void AddLayer(Graph& graph, const proto::Layer& config, const std::string& path) {
  if (config.name().empty()) throw ConfigError(path, "this layer needs a name.");
  GraphNode node{config};
  Builder builder(graph, node, path);
  builder.Require(graph.FindLayer(config.name()) < 0, "has the name of an earlier layer.");
  // Only an embedding layer or a label reads a slot of ids, so a layer may take such a slot's name.
  const auto clashes = [&](const SlotInfo& slot) {
    return slot.name == config.name() && slot.kind == SlotInfo::Kind::kFloats;
  };
  builder.Require(std::ranges::none_of(graph.schema, clashes), "has the name of a slot of floats.");
  builder.Require(config.type_case() != proto::Layer::TYPE_NOT_SET, "needs a type, such as `fc {{ size: 64 }}`.");
  node.layer = LayerMakers().at(config.type_case())(builder);
  node.loss = dynamic_cast<const LossLayer*>(node.layer.get());
  builder.Finish();
  if (node.loss != nullptr) graph.losses.push_back(static_cast<int>(graph.nodes.size()));
  graph.nodes.push_back(std::move(node));
}

void ApplyTableSettings(Graph& graph, const proto::ModelConfig& model) {
  std::vector<std::string> names;
  for (const TableSpec& table : graph.spec.tables) names.push_back(table.name);
  std::vector<bool> seen(names.size());
  for (int i = 0; i < model.tables_size(); ++i) {
    const proto::Table& config = model.tables(i);
    const std::string path = fmt::format("model.tables[{}]", i);
    const size_t table = std::ranges::find(names, config.name()) - names.begin();
    if (table == names.size())
      throw ConfigError(path, "no layer uses a table \"{}\".{}", config.name(), Suggest(config.name(), names));
    if (seen[table]) throw ConfigError(path, "the table \"{}\" has settings twice.", config.name());
    seen[table] = true;
    if (config.has_vocabulary() || config.dense_updates()) graph.plan.tables[table].vocabulary = config.vocabulary();
    if (config.dense_updates()) graph.spec.tables[table].dense = true;
    if (config.admit_after() > 0 || config.expire_after() > 0)
      LimitLifetimes(graph, config, path, static_cast<int>(table));
  }
}

void ChooseOutputs(Graph& graph, const proto::ModelConfig& model) {
  for (const std::string& name : model.outputs()) {
    graph.outputs.push_back(graph.FindLayer(name));
    if (graph.outputs.back() < 0)
      throw ConfigError("model.outputs", "the output \"{}\" is not a layer.{}", name,
                        Suggest(name, graph.LayerNames()));
  }
  if (graph.outputs.empty()) graph.outputs = graph.losses;
}

// A layer with weights that no loss depends on would be saved untrained, which is nearly always a slip in `input`.
void RefuseUntrainedLayers(const Graph& graph, const proto::ModelConfig& model) {
  const std::vector<bool> trained = graph.Ancestry(graph.losses);
  for (int i = 0; i < model.layers_size(); ++i) {
    const std::string& name = model.layers(i).name();
    // A weight with a name of its own may be trained through another layer.
    if (std::ranges::any_of(model.layers(i).weights(), &proto::NamedWeight::has_name)) continue;
    if (trained[graph.FindLayer(name)] || std::ranges::count(graph.spec.weights, name, &WeightSpec::layer) == 0)
      continue;
    throw ConfigError(fmt::format("model.layers[{}]", i),
                      "layer \"{}\" has weights, but no loss depends on it. Use it as an input, or remove it.", name);
  }
}

void UseSlots(const Graph& graph, std::span<const int> targets, bool labels, ReadPlan& plan) {
  const std::vector<bool> needed = graph.Ancestry(targets);
  for (size_t i = 0; i < needed.size(); ++i) {
    if (!needed[i]) continue;
    const GraphNode& node = graph.nodes[i];
    for (const int slot : node.slots) plan.used_slots[slot] = true;
    if (node.loss == nullptr || !labels) continue;
    if (node.loss->label_slot() >= 0) plan.used_slots[node.loss->label_slot()] = true;
    if (node.loss->has_classes()) plan.used_slots[plan.lookups[node.loss->classes().label_lookup].slot] = true;
  }
}

}  // namespace

Network::Network(const proto::ModelConfig& model, const proto::OptimizerConfig& optimizer, Schema schema)
    : graph_(std::make_unique<Graph>()) {
  Graph& graph = *graph_;
  graph.schema = std::move(schema);
  graph.sum_loss = model.sum_loss();
  graph.plan.used_slots.resize(graph.schema.size());
  for (int i = 0; i < model.layers_size(); ++i) AddLayer(graph, model.layers(i), fmt::format("model.layers[{}]", i));
  if (graph.losses.empty())
    throw ConfigError("model", "the model needs a loss layer, such as logistic, squared, softmax or nce.");
  RefuseUntrainedLayers(graph, model);
  ApplyTableSettings(graph, model);
  ChooseOutputs(graph, model);
  ChooseMetrics(graph, model);
  AssignUpdates(optimizer, graph.spec);
  UseSlots(graph, graph.Observed(), true, graph.plan);
}

Network::~Network() = default;

const Schema& Network::schema() const { return graph_->schema; }
const ModelSpec& Network::spec() const { return graph_->spec; }
const ReadPlan& Network::plan() const { return graph_->plan; }

std::vector<LayerInfo> Network::Describe() const {
  std::vector<LayerInfo> layers;
  for (const GraphNode& node : graph_->nodes) {
    if (!node.layer) continue;
    const proto::Layer& config = node.config;
    layers.push_back({config.name(),
                      TypeName(config),
                      {config.input().begin(), config.input().end()},
                      node.shape.width,
                      node.shape.sequence()});
  }
  return layers;
}

bool Network::MixesExamples() const {
  return graph_->plan.needs_groups || std::ranges::any_of(graph_->nodes, [](const GraphNode& node) {
           return node.layer && node.layer->mixes_examples();
         });
}

const proto::Match& Network::MatchFor(const Query& query) const {
  const std::vector<int> targets = graph_->Resolve({query.layers});
  if (targets.size() != 1 || !graph_->nodes[targets[0]].config.has_match()) {
    throw UserError("--candidates needs one match layer, as the model's output or named by --output_layer.");
  }
  return graph_->nodes[targets[0]].config.match();
}

ReadPlan Network::PlanFor(const Query& query) const {
  const std::vector<int> targets = graph_->Resolve(query);
  ReadPlan plan = graph_->plan;
  plan.used_slots.assign(plan.used_slots.size(), false);
  UseSlots(*graph_, targets, false, plan);
  for (const int target : targets) {
    const LossLayer* loss = graph_->nodes[target].loss;
    const bool scores_own_candidates = loss != nullptr && loss->classes().sampler >= 0 && query.top_k == 0;
    if (scores_own_candidates) plan.used_slots[plan.lookups[loss->classes().label_lookup].slot] = true;
  }
  for (SamplerPlan& sampler : plan.samplers) sampler.negatives = 0;
  std::erase_if(plan.graph_slots, [&](int slot) { return !plan.used_slots[slot]; });
  plan.binary_labels.clear();
  plan.needs_groups = false;
  return plan;
}

}  // namespace pt
