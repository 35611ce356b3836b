#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "proto/trainer_config.pb.h"
#include "trainer/cluster/cluster.h"
#include "trainer/compute/device.h"
#include "trainer/model/executor.h"
#include "trainer/params/device_store.h"

namespace pt {

// Time spent in the stages of a step that follow reading.
struct StageSeconds {
  double pull = 0;
  double compute = 0;
  double push = 0;
};

struct Placement {
  Placement() = default;
  explicit Placement(const proto::TrainerConfig& config, Cluster& cluster = Cluster::Alone());

  Cluster* cluster = &Cluster::Alone();
  // The first GPU, or else the CPU.
  bool gpu = false;
  std::optional<size_t> table_bytes;
  // If set, it makes the host's store in place of the cluster.
  std::function<std::unique_ptr<ParameterStore>(const Fitted&)> make_store;
};

class SlicedStep;

// A network with its weights, on a device: pull, compute and push for one batch at a time.
class Engine {
 public:
  // Throws UserError if the weights that are known beforehand would not fit in memory. `network` must outlive it.
  Engine(const Network& network, Fitted fitted, ExecutorOptions options, const Placement& placement = {});
  ~Engine();

  const Network& network() const { return network_; }
  const Fitted& fitted() const { return fitted_; }
  const ExecutorOptions& options() const { return options_; }
  Cluster& cluster() const { return cluster_; }
  // Its matrices are on the device.
  ParameterStore& store() { return device_store_ ? *device_store_ : *store_; }
  // Only on a GPU.
  DeviceStore& device_store() { return *device_store_; }
  // The same weights with matrices on the host. Call it again to go back to it after using store().
  ParameterStore& HostStore() { return device_store_ ? device_store_->Release() : *store_; }
  Device& device() const { return *device_; }
  Executor& executor() { return executor_; }
  // Of the last batch.
  Workspace& workspace() { return workspace_; }
  // Totals over the calls of Train.
  const StageSeconds& seconds() const { return seconds_; }
  std::vector<LayerTime> LayerTimes() const;
  // Whether such batches should be made `for_slices`, so that Train gives each thread a slice.
  bool Slices(Index batch_size) const;

  // Returns the batch's mean loss. After an Error the weights must not be saved.
  double Train(const Batch& batch, Index step, const UpdateStep& update, Metrics* metrics);
  // A trainer's part in a step for which it has no examples.
  void PushNothing(const UpdateStep& update);
  const std::vector<Prediction>& Predict(const Batch& batch, const Query& query);

 private:
  const Network& network_;
  Fitted fitted_;
  ExecutorOptions options_;
  Cluster& cluster_;
  std::unique_ptr<ParameterStore> store_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<DeviceStore> device_store_;
  Executor executor_;
  Workspace workspace_;
  // Only on the CPU, with the weights in this process.
  std::unique_ptr<SlicedStep> sliced_;
  StageSeconds seconds_;
};

}  // namespace pt
