#include "trainer/run/engine.h"

#include "trainer/compute/cpu/cpu_device.h"
#include "trainer/compute/gpus.h"
#include "trainer/run/model_size.h"
#include "trainer/run/sliced_step.h"
#include "trainer/run/stopwatch.h"

namespace pt {
namespace {

// A saved model lacks it if --set has made a layer a sampled one, or given it other classes.
Fitted RequireNoise(const ReadPlan& plan, Fitted fitted) {
  for (size_t s = 0; s < plan.samplers.size(); ++s) {
    if (fitted.noise[s].empty()) throw UserError("the model has no noise for the layer \"{}\".", plan.samplers[s].name);
  }
  return fitted;
}

std::unique_ptr<ParameterStore> MakeStore(Cluster& cluster, const ModelSpec& spec, const Fitted& fitted,
                                          std::uint64_t seed) {
  if (!cluster.has_servers()) RefuseIfBeyondMemory(spec, fitted);
  return cluster.MakeStore(spec, fitted, seed);
}

}  // namespace

Placement::Placement(const proto::TrainerConfig& config, Cluster& cluster) : cluster(&cluster), gpu(config.use_gpu()) {
  if (config.has_gpu_table_mb()) table_bytes = size_t{config.gpu_table_mb()} * 1'000'000;
}

Engine::Engine(const Network& network, Fitted fitted, ExecutorOptions options, const Placement& placement)
    : network_(network),
      fitted_(RequireNoise(network.plan(), std::move(fitted))),
      options_(options),
      cluster_(*placement.cluster),
      store_(placement.make_store ? placement.make_store(fitted_)
                                  : MakeStore(cluster_, network.spec(), fitted_, options.seed)),
      device_(placement.gpu ? MakeGpuDevice(0) : MakeCpuDevice()),
      executor_(network, fitted_, *device_, options) {
  if (!placement.gpu) {
    if (auto* own = dynamic_cast<InProcessStore*>(store_.get())) sliced_ = std::make_unique<SlicedStep>(*this, *own);
    return;
  }
  device_store_ = std::make_unique<DeviceStore>(network.spec(), options.seed, *store_, *device_,
                                                placement.table_bytes.value_or(device_->FreeBytes() / 2));
}

Engine::~Engine() = default;

std::vector<LayerTime> Engine::LayerTimes() const {
  return sliced_ && sliced_->used() ? sliced_->LayerTimes() : executor_.LayerTimes();
}

bool Engine::Slices(Index batch_size) const { return sliced_ && sliced_->Suits(batch_size); }

double Engine::Train(const Batch& batch, Index step, const UpdateStep& update, Metrics* metrics) {
  Stopwatch watch;
  batch.for_slices ? sliced_->Pull(batch, workspace_) : store().Pull(batch.tables, Access::kTrain, workspace_);
  device_->Wait(device_->Mark());
  seconds_.pull += watch.Lap();
  // Slices have executors of their own, and this one ranks classes in tests.
  executor_.ForgetClasses();
  const double loss = batch.for_slices ? sliced_->Train(batch, workspace_, step, metrics)
                                       : executor_.Train(batch, workspace_, step, metrics);
  seconds_.compute += watch.Lap();
  store().Push(batch.tables, workspace_, update);
  if (device_store_) device_store_->weights().ThrowIfFaulty(*device_, update);
  seconds_.push += watch.Lap();
  return loss;
}

void Engine::PushNothing(const UpdateStep& update) {
  executor_.ForgetClasses();
  const ModelSpec& spec = network_.spec();
  HostStore().Push(std::vector<TableKeys>(spec.tables.size()),
                   {.gradients = std::vector<ConstMatrix>(spec.weights.size())}, update);
}

const std::vector<Prediction>& Engine::Predict(const Batch& batch, const Query& query) {
  store().Pull(batch.tables, Access::kRead, workspace_);
  return executor_.Predict(batch, workspace_, store(), query);
}

}  // namespace pt
