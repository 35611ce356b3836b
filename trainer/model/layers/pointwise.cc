#include <algorithm>

#include <cmath>

#include "trainer/model/layers/register.h"
#include "trainer/model/metrics/ranking.h"
#include "trainer/ops/arithmetic.h"

namespace pt {
namespace {

// A loss on the sum of the inputs, against a label slot.
class LabelledLoss : public LossLayer {
 public:
  LabelledLoss(Builder& builder, const proto::Pointwise& config) {
    label_slot_ = builder.Slot("label", config.label(), SlotInfo::Kind::kLabel);
    const Shape in = builder.Alike(1);
    builder.Require(!in.sequence(),
                    "needs one score for each example and has a sequence. Put a `pool` layer before it.");
    const Index width = builder.slot(label_slot_).width;
    builder.Require(in.width == width,
                    "needs inputs of width {0}, like its label, and has {1}. Put `fc {{ size: {0} }}` before it.",
                    width, in.width);
    builder.SetShape(in);
  }

  Value Forward(Pass& pass, Inputs inputs) const override { return Sum(pass.tape(), inputs); }
  Value Output(Pass& /*pass*/, Value score) const override { return score; }
};

// softplus(z) - y z
class LogisticLoss : public LabelledLoss {
 public:
  explicit LogisticLoss(Builder& builder) : LabelledLoss(builder, builder.config().logistic()) {
    builder.plan().binary_labels.push_back(label_slot_);
  }

  Value Loss(Pass& pass, Value z) const override {
    Tape& tape = pass.tape();
    return Subtract(tape, SoftplusSum(tape, z), RowDot(tape, z, pass.Floats(label_slot_, z->columns())));
  }
  Value Output(Pass& pass, Value z) const override { return Activate(pass.tape(), z, Activation::kSigmoid); }
};

class SquaredLoss : public LabelledLoss {
 public:
  explicit SquaredLoss(Builder& builder) : LabelledLoss(builder, builder.config().squared()) {}

  Value Loss(Pass& pass, Value score) const override {
    Value error = Subtract(pass.tape(), score, pass.Floats(label_slot_, score->columns()));
    return RowDot(pass.tape(), error, error);
  }
};

class RankingLoss : public LabelledLoss {
 public:
  explicit RankingLoss(Builder& builder)
      : LabelledLoss(builder,
                     builder.config().has_pairwise() ? builder.config().pairwise() : builder.config().lambdarank()),
        by_ndcg_(builder.config().has_lambdarank()) {
    builder.Require(builder.slot(label_slot_).width == 1, "needs a label of size 1.");
    builder.plan().needs_groups = true;
  }

  Value Loss(Pass& pass, Value scores) const override {
    Tape& tape = pass.tape();
    const Batch& batch = pass.batch();
    const std::span<float> gains = tape.KeepOnHost<float>(batch.slots[label_slot_].floats);
    const std::span<float> sorted = tape.NewOnHost<float>(batch.size);
    for (size_t group = 0; group + 1 < batch.group_offsets.size(); ++group) {
      const Index first = batch.group_offsets[group];
      const std::span<float> own = gains.subspan(first, batch.group_offsets[group + 1] - first);
      for (Index row = first; row < first + std::ssize(own) && !batch.weights.empty(); ++row) {
        if (batch.weights[row] != batch.weights[first])
          throw UserError("a pairwise loss needs one weight for all the rows of a query.");
      }
      if (!by_ndcg_) continue;
      std::ranges::transform(own, own.begin(), Gain);
      const auto end = std::ranges::partial_sort_copy(own, sorted, std::greater()).out;
      const auto ideal = static_cast<float>(Dcg({sorted.begin(), end}));
      for (float& gain : own) gain = ideal > 0 ? gain / ideal : 0;
    }
    return PairwiseLoss(tape, scores, pass.Runs(batch.group_offsets), tape.Upload(gains), by_ndcg_);
  }

 private:
  bool by_ndcg_;
};

const Register<LogisticLoss> kLogistic = {proto::Layer::kLogistic};
const Register<SquaredLoss> kSquared = {proto::Layer::kSquared};
const Register<RankingLoss> kRanking = {proto::Layer::kPairwise, proto::Layer::kLambdarank};

}  // namespace
}  // namespace pt
