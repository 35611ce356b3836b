#pragma once

#include <memory>
#include <string>
#include <vector>

#include "trainer/data/fitted.h"
#include "trainer/data/read_plan.h"
#include "trainer/data/schema.h"
#include "trainer/params/spec.h"

namespace pt {

struct Graph;

// What `infer` asks for.
struct Query {
  enum class Tower { kNone, kQuery, kItem };

  // Empty means the model's outputs.
  std::vector<std::string> layers;
  // Above 0: the best classes of the one layer asked for.
  Index top_k = 0;
  // In place of the output of the one layer asked for, a match layer, the vectors of one of its inputs.
  Tower tower = Tower::kNone;
};

// A layer as `check` shows it.
struct LayerInfo {
  std::string name;
  std::string type;
  std::vector<std::string> inputs;
  Index width = 0;
  bool sequence = false;
};

// The layers of a config, with their shapes and weights worked out. It holds no values, and threads may share it.
class Network {
 public:
  // Throws ConfigError.
  Network(const proto::ModelConfig& model, const proto::OptimizerConfig& optimizer, Schema schema);
  ~Network();

  const Schema& schema() const;
  const ModelSpec& spec() const;
  std::vector<LayerInfo> Describe() const;
  // Whether, in training, an example's loss or metrics depend on the other examples of its batch.
  bool MixesExamples() const;

  // For fitting, training and testing.
  const ReadPlan& plan() const;
  // The same, with only the slots that the query needs and no negatives. Throws UserError if it cannot be answered.
  ReadPlan PlanFor(const Query& query) const;
  // The settings of the one layer that the query asks for. Throws UserError unless that is a match layer.
  const proto::Match& MatchFor(const Query& query) const;

  // For the rest of this folder.
  const Graph& graph() const { return *graph_; }

 private:
  std::unique_ptr<Graph> graph_;
};

}  // namespace pt
