#include "trainer/run/sliced_step.h"

#include <algorithm>

#include "trainer/base/parallel.h"
#include "trainer/compute/launch.h"

namespace pt {
namespace {

constexpr Index kLeastExamples = 16;

}  // namespace

SlicedStep::SlicedStep(Engine& engine, InProcessStore& store)
    : engine_(engine), store_(store), spec_(engine.network().spec()) {
  // Each thread reads all the matrices and writes a gradient for them, which should stay in its cache.
  constexpr Index kMostValues = Index{256} << 10;
  Index matrices = 0;
  Index values = 0;
  for (int w = 0; w < std::ssize(spec_.weights); ++w) {
    if (spec_.IsSparse(spec_.weights[w])) continue;
    ++matrices;
    values += store.view(w).values.size();
  }
  // So it does with the negatives that the batch shares.
  const ReadPlan& plan = engine.network().plan();
  for (const SamplerPlan& sampler : plan.samplers) {
    for (const int w : spec_.tables[plan.lookups[sampler.label_lookup].table].weights)
      values += sampler.group_size == 0 ? sampler.negatives * spec_.weights[w].width : 0;
  }
  // Matrices mean a chain of kernels. Tables go side by side as it is, and each costs a cut and a sum.
  const Index tables = std::ssize(spec_.weights) - matrices;
  suits_model_ = !engine.network().MixesExamples() && values <= kMostValues && matrices > tables + 1;
}

bool SlicedStep::Suits(Index batch_size) const {
  return suits_model_ && ThreadCount() > 1 && batch_size >= kLeastExamples * ThreadCount();
}

void SlicedStep::Pull(const Batch& batch, Workspace& workspace) {
  workspace.rows.resize(batch.tables.size());
  store_.FindAllRows(batch.tables, Access::kTrain, workspace.rows);
}

double SlicedStep::Train(const Batch& batch, Workspace& workspace, Index step, Metrics* metrics) {
  const ReadPlan& plan = engine_.network().plan();
  const Index count = ThreadsFor(batch.size, kLeastExamples);
  while (std::ssize(parts_) < count) parts_.emplace_back(engine_);
  // The last batch of a pass may be short.
  while (std::ssize(parts_) > count) parts_.pop_back();
  ParallelForPinned(count, [&](Index number) {
    Part& part = parts_[number];
    part.Cut(plan, batch, SliceStart(plan, batch, number, count), SliceStart(plan, batch, number + 1, count));
    part.workspace.rows.resize(workspace.rows.size());
    for (size_t t = 0; t < workspace.rows.size(); ++t) Pick(workspace.rows[t], part.places[t], part.workspace.rows[t]);
    store_.Gather(part.workspace);
    part.executor.Launch(part.batch, part.workspace, step);
  });
  double loss = 0;
  for (Part& part : parts_)
    loss += part.executor.Collect(part.batch, *part.device, metrics) * static_cast<double>(part.batch.size);
  SumGradients(batch, workspace);
  return loss / static_cast<double>(batch.size);
}

void SlicedStep::SumGradients(const Batch& batch, Workspace& workspace) {
  sums_.assign(spec_.weights.size(), {});
  workspace.buffers.resize(sums_.size());
  for (int w = 0; w < std::ssize(sums_); ++w) {
    if (std::ranges::none_of(parts_, [&](const Part& part) { return part.workspace.gradients[w].data; })) continue;
    const WeightSpec& weight = spec_.weights[w];
    const Index rows =
        spec_.IsSparse(weight) ? std::ssize(batch.tables[weight.table].keys) : store_.view(w).values.rows;
    sums_[w] = AlignedMatrix(workspace.buffers[w], rows, weight.width);
  }
  workspace.gradients.assign(sums_.begin(), sums_.end());
  // Keys are in order of first appearance, so a thread's band is mostly of its own slice.
  const Index count = std::ssize(parts_);
  ParallelForPinned(count, [&](Index number) {
    for (int w = 0; w < std::ssize(sums_); ++w)
      SumRows(w, sums_[w].rows * number / count, sums_[w].rows * (number + 1) / count);
  });
}

void SlicedStep::SumRows(int weight, Index begin, Index end) const {
  if (begin == end) return;
  Device& device = engine_.device();
  const Matrix band = sums_[weight].Rows(begin, end - begin);
  const bool sparse = spec_.IsSparse(spec_.weights[weight]);
  if (sparse) Launch(device, band, kernels::Fill{.value = 0, .out = band});
  kernels::Sink sum = {band};
  for (const Part& part : parts_) {
    const ConstMatrix gradient = part.workspace.gradients[weight];
    if (!gradient) continue;
    if (!sparse) {
      Launch(device, band, kernels::Scale{.in = gradient.Rows(begin, band.rows), .factor = 1, .out = sum});
      sum.before = band;
      continue;
    }
    const std::span<const std::int32_t> places = part.places[spec_.weights[weight].table];
    const auto first = std::ranges::lower_bound(places, begin);
    const ConstMatrix rows = gradient.Rows(first - places.begin(), std::ranges::lower_bound(places, end) - first);
    Launch(device, rows, kernels::AddToRows{.in = rows, .rows = std::to_address(first), .out = sums_[weight]});
  }
}

}  // namespace pt
