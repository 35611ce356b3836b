#include "trainer/data/fitting/training_pass.h"

#include "trainer/base/parallel.h"
#include "trainer/data/window_reader.h"

namespace pt {

std::string_view FitContext::ReadName(int table, std::string_view name) const {
  const auto restores_ids = [&](const LookupPlan& lookup) {
    const SlotSpec& spec = specs[lookup.slot];
    return lookup.table == table && spec.config->has_ids() && !spec.config->ids().verbatim() && !spec.words;
  };
  return MayBeFloatId(name) && std::ranges::any_of(plan.lookups, restores_ids) ? RestoreId(name) : name;
}

void ReadTrainingRecords(const FitContext& context, const std::vector<bool>& slots,
                         const proto::FittedTransforms* transforms,
                         absl::FunctionRef<void(std::span<const ParsedBlock>, std::span<const Batch>)> visit) {
  ParseRequest request = {.slots = slots,
                          .binary_labels = context.plan.binary_labels,
                          .transforms = transforms,
                          .examples = ParseRequest::Examples::kRecords,
                          .needs_groups = context.plan.needs_groups};
  if (transforms != nullptr) request.named_slots = slots;
  if (context.config.holdout() > 0) request.side = ParseRequest::Side::kTraining;
  // A record that training will skip must not count here, whichever slot it fails in.
  if (context.config.max_bad_records() > 0) {
    const std::vector<bool> used = WithInputs(context.specs, context.plan.used_slots);
    for (size_t slot = 0; slot < used.size(); ++slot) {
      if (used[slot] && (transforms != nullptr || context.specs[slot].inputs.empty())) request.slots[slot] = true;
    }
  }
  const Share& share = context.options.share;
  WindowReader windows(context.config, std::move(request), context.input, kOrderedWindowBytes, std::nullopt,
                       share.LaneOf(share.rank, share.trainers));
  std::vector<Batch> batches;
  while (windows.Next()) {
    const std::span<const ParsedBlock> blocks = windows.blocks();
    batches.resize(blocks.size());
    ParallelFor(std::ssize(blocks), [&](Index i) {
      ClearExamples(windows.layout(), batches[i]);
      AppendExamples(windows.layout(), blocks, blocks[i].examples, batches[i]);
    });
    visit(blocks, batches);
    if (context.options.sample_only) break;
  }
}

}  // namespace pt
