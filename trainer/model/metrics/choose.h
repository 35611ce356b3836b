#pragma once

#include "trainer/model/graph.h"

namespace pt {

// Sets graph.metrics from the config, or to the usual ones. Throws ConfigError.
void ChooseMetrics(Graph& graph, const proto::ModelConfig& model);

// The fields that a measure sets, though its type does not read them.
std::vector<const google::protobuf::FieldDescriptor*> UnreadFields(const proto::Metric::Measure& measure);

// The k of a metric at k, and otherwise 0.
Index MetricDepth(const proto::Metric& metric);

}  // namespace pt
