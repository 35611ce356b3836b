#include "trainer/model/metrics/choose.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>

#include "trainer/model/builder.h"
#include "trainer/model/metrics/metric.h"

namespace pt {
namespace {

using Measure = proto::Metric::Measure;

bool IsErrorRate(Measure::Type type) { return type == Measure::ERROR_RATE || type == Measure::SEQUENCE_ERROR_RATE; }

bool IsPerClass(Measure::Type type) { return type >= Measure::PRECISION && type <= Measure::F1; }

bool TypeReadsField(Measure::Type type, int field) {
  switch (field) {
    case Measure::kKFieldNumber:
      return IsErrorRate(type) || type == Measure::SEQUENCE_NDCG;
    case Measure::kThresholdFieldNumber:
      return IsErrorRate(type) || IsPerClass(type);
    case Measure::kPositiveFieldNumber:
      return IsPerClass(type);
    case Measure::kSchemeFieldNumber:
    case Measure::kChunkTypesFieldNumber:
    case Measure::kExcludedTypesFieldNumber:
      return type == Measure::CHUNK_F1;
    default:
      return true;
  }
}

const proto::Metric::AtK* AtK(const proto::Metric& metric) {
  if (metric.has_recall()) return &metric.recall();
  if (metric.has_mrr()) return &metric.mrr();
  if (metric.has_ndcg()) return &metric.ndcg();
  return metric.has_precision() ? &metric.precision() : nullptr;
}

void AddUsualMetrics(Graph& graph, int node) {
  const auto add = [&]() -> proto::Metric& { return graph.metrics.emplace_back(MetricSpec{{}, node}).config; };
  const proto::Layer& layer = graph.nodes[node].config;
  if (layer.has_logistic() || layer.match().has_label()) add().mutable_auc();
  if (layer.has_logistic()) add().mutable_log_loss();
  if (layer.has_squared()) add().mutable_rmse();
  if (layer.has_softmax()) add().mutable_accuracy();
  if (layer.has_multi_label()) add().mutable_precision()->set_k(1);
  if (layer.has_pairwise() || layer.has_lambdarank()) add().mutable_ndcg();
  if (layer.has_nce()) add().mutable_recall();
}

bool Suits(const Graph& graph, const proto::Metric& metric, const GraphNode& node) {
  if (node.loss->has_classes()) return AtK(metric) != nullptr || metric.has_accuracy();
  if (node.loss->label_slot() < 0) return false;
  if (metric.has_log_loss() || metric.has_accuracy()) return node.config.has_logistic();
  return metric.has_auc() || metric.has_rmse() || graph.schema[node.loss->label_slot()].width == 1;
}

MetricSpec CheckedMeasure(Graph& graph, const proto::Metric& metric, const std::string& path) {
  const Measure& measure = metric.measure();
  const std::string& type = Measure::Type_Name(measure.type());
  if (const auto unread = UnreadFields(measure); !unread.empty())
    throw ConfigError(path, "`{}` does not apply to a measure of type {}. Remove it.", unread[0]->name(), type);
  const int required = RequiredSources(measure);
  const bool weighs_rows = measure.type() != Measure::SEQUENCE_NDCG && measure.type() != Measure::CHUNK_F1;
  if (!weighs_rows && measure.input_size() > required)
    throw ConfigError(path, "a measure of type {} does not weigh rows. Remove its last input.", type);
  // It reads its inputs as a layer would.
  GraphNode reader;
  reader.config.set_name(metric.has_name() ? metric.name() : "measure");
  *reader.config.mutable_input() = measure.input();
  Builder builder(graph, reader, path);
  const std::vector<Shape> shapes = builder.Connect(required, required + 1);
  builder.Require(!metric.has_input(), "lists its inputs inside `measure`.");
  builder.Require(measure.k() > 0, "needs a k above 0.");
  const bool column_labels = IsErrorRate(measure.type()) || IsPerClass(measure.type());
  for (size_t i = 1; i < shapes.size(); ++i) {
    builder.Require(shapes[i].width == 1 || (i == 1 && column_labels && shapes[i].width == shapes[0].width),
                    "cannot take \"{}\", which has a width of {}.", measure.input(static_cast<int>(i)),
                    shapes[i].width);
  }
  builder.Require(measure.positive() < std::max<Index>(shapes[0].width, 2), "has a `positive` beyond the classes.");
  builder.Require(measure.type() != Measure::CHUNK_F1 || measure.chunk_types() > 0, "needs `chunk_types`.");
  return {metric, -1, reader.inputs};
}

MetricSpec CheckedMetric(Graph& graph, const proto::Metric& metric, const std::string& path) {
  if (metric.has_measure()) return CheckedMeasure(graph, metric, path);
  const int node = metric.has_input()         ? graph.FindLayer(metric.input())
                   : graph.losses.size() == 1 ? graph.losses[0]
                                              : -1;
  if (node < 0 || graph.nodes[node].loss == nullptr) {
    std::vector<std::string> names;
    for (const int loss : graph.losses) names.push_back(graph.nodes[loss].config.name());
    throw ConfigError(path, "a metric's input must be a loss layer, and \"{}\" is not one.{}", metric.input(),
                      Suggest(metric.input(), names));
  }
  if (metric.type_case() == proto::Metric::TYPE_NOT_SET)
    throw ConfigError(path, "this metric needs a type, such as `auc {{}}`.");
  if (AtK(metric) != nullptr && AtK(metric)->k() == 0) throw ConfigError(path, "this metric needs a k above 0.");
  if (!Suits(graph, metric, graph.nodes[node])) {
    const proto::Layer& layer = graph.nodes[node].config;
    throw ConfigError(path, "the metric {} does not apply to the {} layer \"{}\".", TypeName(metric), TypeName(layer),
                      layer.name());
  }
  return {metric, node};
}

}  // namespace

Index MetricDepth(const proto::Metric& metric) { return AtK(metric) != nullptr ? AtK(metric)->k() : 0; }

std::vector<const google::protobuf::FieldDescriptor*> UnreadFields(const Measure& measure) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  Measure::GetReflection()->ListFields(measure, &fields);
  std::erase_if(fields, [&](const auto* field) { return TypeReadsField(measure.type(), field->number()); });
  return fields;
}

void ChooseMetrics(Graph& graph, const proto::ModelConfig& model) {
  for (int i = 0; i < model.metrics_size(); ++i)
    graph.metrics.push_back(CheckedMetric(graph, model.metrics(i), fmt::format("model.metrics[{}]", i)));
  if (model.metrics_size() == 0) std::ranges::for_each(graph.losses, [&](int node) { AddUsualMetrics(graph, node); });

  const bool several = std::ranges::any_of(
      graph.metrics, [&](const MetricSpec& metric) { return metric.node != graph.metrics[0].node; });
  std::set<std::string> names = {"loss"};
  for (size_t i = 0; i < graph.metrics.size(); ++i) {
    auto& [config, node, sources] = graph.metrics[i];
    if (config.has_measure() && !config.has_name()) {
      config.set_name(absl::AsciiStrToLower(proto::Metric::Measure::Type_Name(config.measure().type())));
    }
    const Index k = MetricDepth(config);
    if (!config.has_name()) {
      config.set_name((several ? graph.nodes[node].config.name() + "." : "") + TypeName(config) +
                      (k > 0 ? fmt::format("@{}", k) : ""));
    }
    if (!names.insert(config.name()).second)
      throw ConfigError(fmt::format("model.metrics[{}]", i), "two metrics are named \"{}\".", config.name());
    if (node >= 0 && !graph.nodes[node].loss->has_classes() && (k > 0 || config.has_grouped_auc()))
      graph.plan.needs_groups = true;
  }
}

}  // namespace pt
