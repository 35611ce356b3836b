#include <algorithm>

#include <numeric>

#include "trainer/model/layers/register.h"
#include "trainer/ops/arithmetic.h"
#include "trainer/ops/shape.h"

namespace pt {
namespace {

// The head is the scaled query and the item, side by side.
class MatchLoss : public LossLayer {
 public:
  explicit MatchLoss(Builder& builder) : scale_(static_cast<float>(builder.config().match().scale())) {
    const proto::Match& config = builder.config().match();
    const Shape in = builder.Alike(2, 2);
    builder.Require(!in.sequence(),
                    "needs one vector from each tower and has a sequence. Put a `pool` layer before it.");
    builder.Require(scale_ > 0, "needs a scale above 0.");
    width_ = in.width;
    if (config.has_item()) item_slot_ = builder.Slot("item", config.item(), SlotInfo::Kind::kIds);
    if (config.has_label()) {
      label_slot_ = builder.Slot("label", config.label(), SlotInfo::Kind::kLabel);
      builder.Require(builder.slot(label_slot_).width == 1, "needs a label of size 1.");
      builder.plan().binary_labels.push_back(label_slot_);
    }
    if (item_slot_ >= 0) builder.plan().used_slots[item_slot_] = true;
    builder.SetShape(1, -1);
  }

  bool mixes_examples() const override { return true; }

  Value Forward(Pass& pass, Inputs inputs) const override {
    return JoinColumns(pass.tape(), {Scale(pass.tape(), inputs[0], scale_), inputs[1]});
  }

  Value Loss(Pass& pass, Value head) const override {
    Tape& tape = pass.tape();
    Value query = Columns(tape, head, 0, width_);
    Value item = Columns(tape, head, width_, width_);
    const Pattern own = Identities(pass);
    Value others = WideLogSumExp(tape, query, item, nullptr, {own, {own.indices, own.rows, own.rows, 0}});
    Value losses = SoftplusSum(tape, Subtract(tape, others, RowDot(tape, query, item)));
    return label_slot_ >= 0 ? Multiply(tape, losses, pass.Floats(label_slot_, 1)) : losses;
  }

  Value Output(Pass& pass, Value head) const override {
    return RowDot(pass.tape(), Columns(pass.tape(), head, 0, width_), Columns(pass.tape(), head, width_, width_));
  }
  Value Scores(Pass& pass, Value head) const override { return Output(pass, head); }

 private:
  // A number for each row, which rows with the same item share.
  Pattern Identities(Pass& pass) const {
    const Index size = pass.batch().size;
    SparseMatrix& same = pass.tape().NewSparse(size);
    same.offsets.resize(size + 1);
    same.indices.resize(size);
    std::iota(same.offsets.begin(), same.offsets.end(), 0);
    std::iota(same.indices.begin(), same.indices.end(), 0);
    if (item_slot_ >= 0) {
      const SlotValues& slot = pass.batch().slots[item_slot_];
      const auto ids = [&](Index row) {
        return std::span(slot.keys).subspan(slot.offsets[row], slot.offsets[row + 1] - slot.offsets[row]);
      };
      const std::span<std::int32_t> order = pass.tape().KeepOnHost<std::int32_t>(same.indices);
      std::ranges::sort(order, [&](Index a, Index b) { return std::ranges::lexicographical_compare(ids(a), ids(b)); });
      for (Index i = 1; i < size; ++i) {
        if (!ids(order[i]).empty() && std::ranges::equal(ids(order[i]), ids(order[i - 1])))
          same.indices[order[i]] = same.indices[order[i - 1]];
      }
    }
    return TransposeAndUpload(pass.tape(), same);
  }

  float scale_;
  Index width_;
  int item_slot_ = -1;
};

const Register<MatchLoss> kMatch = {proto::Layer::kMatch};

}  // namespace
}  // namespace pt
