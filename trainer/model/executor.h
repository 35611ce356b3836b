#pragma once

#include <memory>
#include <string>
#include <vector>

#include "trainer/data/batch.h"
#include "trainer/data/fitted.h"
#include "trainer/model/metrics/metrics.h"
#include "trainer/model/network.h"
#include "trainer/params/parameter_store.h"

namespace pt {

class Device;
struct Ranked;

// One output layer's answer for a batch.
struct Prediction {
  // Example e has the scores offsets[e] to offsets[e + 1].
  std::vector<std::int32_t> offsets;
  std::vector<float> scores;
  // If the scores are of the best classes, best first: their vocabulary, and each one's place in it.
  const Vocabulary* vocabulary = nullptr;
  std::vector<std::int32_t> classes;
};

// Makes `prediction` the answer that lists each row of `top`.
void SetRanking(MatrixOf<const Ranked> top, const Vocabulary& vocabulary, Prediction& prediction);

struct LayerTime {
  std::string layer;
  double forward_seconds = 0;
  double backward_seconds = 0;
};

struct ExecutorOptions {
  std::uint64_t seed = 1;
  // For training only, and only where the device has it.
  bool bf16 = false;
  bool tf32 = false;
  bool time_layers = false;
};

// The compute stage: runs a network on batches whose weights have been pulled. One thread uses it at a time.
class Executor {
 public:
  Executor(const Network& network, const Fitted& fitted, Device& device, ExecutorOptions options);
  ~Executor();

  // Forward and backward. Returns the examples' mean loss, and sets workspace.gradients, which hold until the next
  // call. `step` keys the dropout. Throws Error, naming the layer, if the loss is not finite.
  double Train(const Batch& batch, Workspace& workspace, Index step, Metrics* metrics);

  // Train in two halves. The first only queues work. The second needs that work done, and reads the loss and scores
  // through `reader`, another queue of the device, so another thread may call it while the device goes on.
  void Launch(const Batch& batch, Workspace& workspace, Index step);
  double Collect(const Batch& batch, Device& reader, Metrics* metrics);

  // These two rank classes from rows that they read from `store` once and keep until Train or ForgetClasses.
  // Score is the first half of testing a batch for those metrics, and Collect the second.
  void Score(const Batch& batch, const Workspace& workspace, ParameterStore& store, const Metrics& metrics);
  const std::vector<Prediction>& Predict(const Batch& batch, const Workspace& workspace, ParameterStore& store,
                                         const Query& query);

  void ForgetClasses();

  // The memory that the last batch's values took.
  size_t bytes() const;
  // Totals over the calls of Train, if the options ask for them.
  std::vector<LayerTime> LayerTimes() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace pt
