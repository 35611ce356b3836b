#include "trainer/model/executor.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <optional>

#include "trainer/base/random.h"
#include "trainer/model/class_ranker.h"
#include "trainer/model/layers/sequence.h"
#include "trainer/model/metrics/metric.h"

namespace pt {
namespace {

void EvenOffsets(Index rows, Index each, Prediction& prediction) {
  prediction.offsets.resize(rows + 1);
  for (Index row = 0; row <= rows; ++row) prediction.offsets[row] = static_cast<std::int32_t>(row * each);
}

}  // namespace

void SetRanking(MatrixOf<const Ranked> top, const Vocabulary& vocabulary, Prediction& prediction) {
  EvenOffsets(top.rows, top.columns, prediction);
  prediction.vocabulary = &vocabulary;
  prediction.scores.clear();
  prediction.classes.clear();
  for (Index row = 0; row < top.rows; ++row) {
    for (const Ranked& ranked : std::span(top.Row(row), top.columns)) {
      prediction.scores.push_back(ranked.score);
      prediction.classes.push_back(ranked.place);
    }
  }
}

class Executor::State {
 public:
  State(const Graph& graph, const Fitted& fitted, Device& device, ExecutorOptions options)
      : graph_(graph),
        fitted_(fitted),
        options_(options),
        tape_(device),
        for_losses_(graph.Ancestry(graph.Observed())),
        only_for_products_(graph.OnlyForProducts()),
        values_(graph.nodes.size()),
        losses_(graph.nodes.size()),
        scores_(graph.nodes.size()),
        tops_(graph.nodes.size()),
        records_before_(graph.nodes.size()),
        times_(graph.nodes.size()) {
    options_.bf16 = options.bf16 && device.has_bf16();
  }

  void Launch(const Batch& batch, Workspace& workspace, Index step) {
    ForgetClasses();
    tape_.Begin({.training = true, .bf16 = options_.bf16});
    tape_.device().AllowTf32(options_.tf32);
    Pass pass(tape_, graph_.spec, fitted_, batch, workspace, RandomBits(options_.seed, step));
    Forward(pass, for_losses_, true);
    Backward(batch);
    tape_.device().AllowTf32(false);
    workspace.gradients.resize(graph_.spec.weights.size());
    for (int weight = 0; weight < std::ssize(workspace.gradients); ++weight)
      workspace.gradients[weight] = pass.Gradient(weight);
  }

  double Collect(const Batch& batch, Device& reader, Metrics* metrics) {
    const double loss = TotalLoss(batch, reader);
    if (metrics != nullptr) Observe(batch, reader, loss, *metrics);
    return loss / static_cast<double>(batch.size);
  }

  void ForgetClasses() { rankers_.clear(); }
  size_t bytes() const { return tape_.bytes(); }
  Device& device() const { return tape_.device(); }

  void Score(const Batch& batch, const Workspace& workspace, ParameterStore& store, const Metrics& metrics) {
    tape_.Begin({});
    Pass pass(tape_, graph_.spec, fitted_, batch, workspace, 0);
    Forward(pass, for_losses_, true);
    for (const int node : graph_.losses) {
      const Index depth = metrics.RankDepth(node);
      if (depth == 0) continue;
      // It throws unless the scores are finite, as ranking needs.
      TotalLoss(batch, device());
      tops_[node] = Ranker(node, store).Top(tape_, values_[node], depth);
    }
  }

  const std::vector<Prediction>& Predict(const Batch& batch, const Workspace& workspace, ParameterStore& store,
                                         const Query& query) {
    tape_.Begin({});
    Pass pass(tape_, graph_.spec, fitted_, batch, workspace, 0);
    const std::vector<int> targets = graph_.Resolve(query);
    Forward(pass, graph_.Ancestry(targets), false);
    predictions_.resize(targets.size());
    for (size_t i = 0; i < targets.size(); ++i) {
      predictions_[i].vocabulary = nullptr;
      if (query.top_k > 0) {
        PredictTop(targets[i], store, query.top_k, predictions_[i]);
      } else {
        PredictScores(pass, targets[i], predictions_[i]);
      }
    }
    return predictions_;
  }

  std::vector<LayerTime> LayerTimes() const {
    std::vector<LayerTime> times;
    for (size_t i = 0; i < times_.size(); ++i) {
      if (graph_.nodes[i].layer)
        times.push_back({graph_.nodes[i].config.name(), times_[i].forward_seconds, times_[i].backward_seconds});
    }
    return times;
  }

 private:
  template <typename Work>
  void Timed(double& seconds, const Work& work) const {
    if (!options_.time_layers || !tape_.training()) return work();
    const auto start = std::chrono::steady_clock::now();
    work();
    device().Wait(device().Mark());
    seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void Forward(Pass& pass, const std::vector<bool>& needed, bool with_losses) {
    for (size_t i = 0; i < needed.size(); ++i) {
      const GraphNode& node = graph_.nodes[i];
      records_before_[i] = tape_.records();
      values_[i] = losses_[i] = nullptr;
      tops_[i].reset();
      if (!needed[i]) continue;
      Timed(times_[i].forward_seconds, [&] {
        values_[i] = !node.layer             ? pass.Floats(node.slots[0], node.shape.width)
                     : only_for_products_[i] ? node.layer->ForwardToProducts(pass, AlignedInputs(pass, node))
                                             : node.layer->Forward(pass, AlignedInputs(pass, node));
        if (!with_losses || node.loss == nullptr) return;
        losses_[i] = node.loss->Loss(pass, values_[i]);
        if (node.loss->label_slot() >= 0) scores_[i] = node.loss->Scores(pass, values_[i]);
      });
    }
  }

  // Beside a sequence, every input gets a row for each step.
  Inputs AlignedInputs(Pass& pass, const GraphNode& node) {
    const auto require_steps = [&](int steps, int other) {
      RequireSameSteps(pass.batch(), graph_.schema, node.config.name(), steps, other);
    };
    if (node.shape.sequence() && node.inputs.empty())
      std::ranges::for_each(node.slots, [&](int slot) { require_steps(node.shape.steps, slot); });
    for (const int slot : node.followed) {
      if (node.input_steps >= 0) {
        require_steps(node.input_steps, slot);
      } else if (const auto offsets = pass.Offsets(slot);
                 std::ranges::adjacent_find(offsets, [](int a, int b) { return b != a + 1; }) != offsets.end()) {
        throw UserError("layer \"{}\" needs exactly one id in the slot \"{}\" of each record.", node.config.name(),
                        graph_.schema[slot].name);
      }
    }
    const std::span<Value> inputs = tape_.NewOnHost<Value>(std::ssize(node.inputs));
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape& shape = graph_.nodes[node.inputs[i]].shape;
      inputs[i] = values_[node.inputs[i]];
      if (shape.sequence()) {
        require_steps(node.input_steps, shape.steps);
      } else if (node.input_steps >= 0) {
        inputs[i] = MapRows(tape_, pass.Steps(node.input_steps).FromRows(), inputs[i]);
      }
    }
    return inputs;
  }

  // Over the loss layers and the examples, by the weights of both.
  double TotalLoss(const Batch& batch, Device& reader) {
    double total = 0;
    for (const int node : graph_.losses) {
      const std::span<const float> losses = tape_.Download(losses_[node]->value, reader);
      double sum = 0;
      for (Index row = 0; row < batch.size; ++row)
        sum += batch.weights.empty() ? losses[row] : losses[row] * batch.weights[row];
      if (!std::isfinite(sum)) {
        throw Error("the loss is not finite, starting in layer \"{}\". Lower the learning rate, or scale the inputs.",
                    graph_.nodes[FirstNotFinite(node, reader)].config.name());
      }
      total += graph_.nodes[node].config.loss_weight() * sum;
    }
    return total;
  }

  int FirstNotFinite(int last, Device& reader) {
    for (int node = 0; node < last; ++node) {
      if (values_[node] != nullptr && values_[node]->value &&
          !std::ranges::all_of(tape_.Download(values_[node]->value, reader), [](float x) { return std::isfinite(x); }))
        return node;
    }
    return last;
  }

  void Backward(const Batch& batch) {
    for (const int node : graph_.losses) {
      const auto scale =
          static_cast<float>(graph_.nodes[node].config.loss_weight() /
                             static_cast<double>(graph_.sum_loss ? 1 : std::max(batch.size, batch.combined.size)));
      const std::span<float> seeds = tape_.NewOnHost<float>(batch.size);
      for (Index row = 0; row < batch.size; ++row)
        seeds[row] = batch.weights.empty() ? scale : scale * batch.weights[row];
      tape_.AddGradient(losses_[node], tape_.Constant(seeds, batch.size, 1)->value, true);
    }
    for (size_t i = graph_.nodes.size(); i-- > 0;)
      Timed(times_[i].backward_seconds, [&] { tape_.Backward(records_before_[i]); });
  }

  void Observe(const Batch& batch, Device& reader, double loss, Metrics& metrics) {
    metrics.ObserveLoss(batch, loss);
    for (const int node : graph_.losses) {
      const LossLayer& layer = *graph_.nodes[node].loss;
      Outcome outcome{batch};
      if (layer.label_slot() >= 0) {
        outcome.scores = tape_.Download(scores_[node]->value, reader);
        outcome.labels = batch.slots[layer.label_slot()].floats;
      } else if (tops_[node]) {
        outcome.top = *tops_[node];
        outcome.label_ids = &batch.lookups[layer.classes().label_lookup];
        outcome.classes = batch.tables[layer.classes().table].classes;
      } else {
        continue;
      }
      metrics.Observe(node, outcome);
    }
    for (const MetricSpec& metric : graph_.metrics) {
      if (metric.sources.empty()) continue;
      Outcome outcome{batch};
      for (const int node : metric.sources) {
        const int steps = graph_.nodes[node].shape.steps;
        const Matrix value = values_[node]->value;
        outcome.sources.push_back({AsMatrix(tape_.Download(value, reader).data(), value.rows, value.columns)});
        if (steps >= 0) outcome.sources.back().offsets = batch.slots[steps].offsets;
      }
      metrics.Observe(metric, outcome);
    }
  }

  ClassRanker& Ranker(int node, ParameterStore& store) {
    return rankers_.try_emplace(node, graph_.nodes[node].loss->classes(), graph_.spec, fitted_, store, device())
        .first->second;
  }

  void PredictTop(int node, ParameterStore& store, Index k, Prediction& prediction) {
    const MatrixOf<const Ranked> top = Ranker(node, store).Top(tape_, values_[node], k, /*linked=*/true);
    SetRanking(top, fitted_.vocabularies[graph_.nodes[node].loss->classes().table], prediction);
  }

  void PredictScores(Pass& pass, int number, Prediction& prediction) {
    const GraphNode& node = graph_.nodes[number];
    Value output = node.loss != nullptr ? node.loss->Output(pass, values_[number]) : values_[number];
    const std::span<const float> scores = tape_.Download(output->value);
    prediction.scores.assign(scores.begin(), scores.end());
    EvenOffsets(pass.batch().size, output->columns(), prediction);
    if (node.shape.sequence()) {
      std::ranges::transform(pass.Offsets(node.shape.steps), prediction.offsets.begin(),
                             [&](Index step) { return step * output->columns(); });
    }
    if (node.loss == nullptr || node.loss->classes().sampler < 0) return;
    const LossLayer::Classes& classes = node.loss->classes();
    const SparseMatrix& candidates = pass.batch().lookups[classes.label_lookup];
    prediction.offsets = candidates.offsets;
    for (Index entry = 0; entry < candidates.entries(); ++entry) {
      const std::int32_t place = pass.batch().tables[classes.table].classes[candidates.indices[entry]];
      prediction.scores[entry] += place < 0            ? -kernels::kInfinity
                                  : classes.adds_noise ? std::log(fitted_.noise[classes.sampler][place])
                                                       : 0;
    }
  }

  const Graph& graph_;
  const Fitted& fitted_;
  ExecutorOptions options_;
  Tape tape_;
  // By node.
  std::vector<bool> for_losses_;
  std::vector<bool> only_for_products_;
  std::vector<Value> values_;
  std::vector<Value> losses_;
  std::vector<Value> scores_;
  std::vector<std::optional<MatrixOf<const Ranked>>> tops_;
  std::vector<size_t> records_before_;
  std::vector<LayerTime> times_;
  std::map<int, ClassRanker> rankers_;
  std::vector<Prediction> predictions_;
};

Executor::Executor(const Network& network, const Fitted& fitted, Device& device, ExecutorOptions options)
    : state_(std::make_unique<State>(network.graph(), fitted, device, options)) {}

Executor::~Executor() = default;

double Executor::Train(const Batch& batch, Workspace& workspace, Index step, Metrics* metrics) {
  Launch(batch, workspace, step);
  return Collect(batch, state_->device(), metrics);
}

void Executor::Launch(const Batch& batch, Workspace& workspace, Index step) { state_->Launch(batch, workspace, step); }

double Executor::Collect(const Batch& batch, Device& reader, Metrics* metrics) {
  return state_->Collect(batch, reader, metrics);
}

void Executor::ForgetClasses() { state_->ForgetClasses(); }

void Executor::Score(const Batch& batch, const Workspace& workspace, ParameterStore& store, const Metrics& metrics) {
  state_->Score(batch, workspace, store, metrics);
}

const std::vector<Prediction>& Executor::Predict(const Batch& batch, const Workspace& workspace, ParameterStore& store,
                                                 const Query& query) {
  return state_->Predict(batch, workspace, store, query);
}

size_t Executor::bytes() const { return state_->bytes(); }

std::vector<LayerTime> Executor::LayerTimes() const { return state_->LayerTimes(); }

}  // namespace pt
