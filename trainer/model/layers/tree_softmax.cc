#include "trainer/model/layers/register.h"
#include "trainer/model/layers/row_loss.h"
#include "trainer/ops/arithmetic.h"
#include "trainer/ops/shape.h"

namespace pt {
namespace {

// The leaves are the numbers from `classes` up to twice that, in a heap whose node n has the weights' row n - 1.
class TreeSoftmaxLayer : public RowLoss {
 public:
  explicit TreeSoftmaxLayer(Builder& builder) {
    const proto::TreeSoftmax& config = builder.config().tree_softmax();
    const Shape in = builder.Joined();
    count_ = config.classes();
    builder.Require(count_ >= 2 && count_ <= INT32_MAX, "needs `classes` to be from 2 to 2^31 - 1.");
    builder.Follows(label_ = builder.Slot("label", config.label(), SlotInfo::Kind::kIds));
    weight_ = builder.Weight("weight", count_ - 1, in.width, in.width);
    if (config.bias()) bias_ = builder.Constant("bias", count_ - 1, 0);
    SetSteps(builder, in.steps);
  }

  Value Forward(Pass& pass, Inputs inputs) const override {
    Tape& tape = pass.tape();
    Value x = JoinColumns(tape, inputs);
    SparseMatrix& nodes = tape.NewSparse(count_ - 1);
    for (Index row = 0; row < x->rows(); ++row) {
      for (Index node = ClassNumber(pass, label_, row, count_) + count_; node > 1; node /= 2) {
        nodes.Add(node / 2 - 1, node % 2 == 1 ? -1.0F : 1.0F);
      }
      nodes.EndRow();
    }
    const Pattern paths = TransposeAndUpload(tape, nodes);
    Value z = PairDot(tape, paths, x, pass.Weight(weight_));
    if (bias_ >= 0)
      z = Add(tape, z, MapRows(tape, paths.FromColumns(), Reshape(tape, pass.Weight(bias_), count_ - 1, 1)));
    Value against = Multiply(tape, z, tape.Constant(nodes.values, paths.entries, 1));
    return MapRows(tape, paths.SumOfEntries().WithValues(nullptr), SoftplusSum(tape, against));
  }

 private:
  Index count_;
  int label_;
  int weight_;
  int bias_ = -1;
};

const Register<TreeSoftmaxLayer> kTreeSoftmax = {proto::Layer::kTreeSoftmax};

}  // namespace
}  // namespace pt
