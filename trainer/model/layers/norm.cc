#include "trainer/model/layers/register.h"
#include "trainer/ops/arithmetic.h"
#include "trainer/ops/normalize.h"
#include "trainer/ops/shape.h"

namespace pt {
namespace {

// Batch norm and layer norm: activation(scale * standardized + shift).
class NormLayer : public Layer {
 public:
  explicit NormLayer(Builder& builder) {
    const proto::Layer& config = builder.config();
    const Shape in = builder.Joined();
    const bool batch = config.has_batch_norm();
    activation_ = ToActivation(batch ? config.batch_norm().activation() : config.layer_norm().activation());
    epsilon_ = static_cast<float>(batch ? config.batch_norm().epsilon() : config.layer_norm().epsilon());
    builder.Require(epsilon_ > 0, "needs an epsilon above 0.");
    scale_ = builder.Constant("scale", in.width, 1);
    shift_ = builder.Constant("shift", in.width, 0);
    if (batch) {
      const double momentum = config.batch_norm().momentum();
      builder.Require(momentum >= 0 && momentum < 1, "needs a momentum of at least 0 and below 1.");
      mean_ = builder.Statistic("mean", in.width, 0, momentum);
      variance_ = builder.Statistic("variance", in.width, 1, momentum);
    }
    builder.SetShape(in);
  }

  bool mixes_examples() const override { return mean_ >= 0; }

  Value Forward(Pass& pass, Inputs inputs) const override {
    Tape& tape = pass.tape();
    Value x = JoinColumns(tape, inputs);
    x = mean_ >= 0 ? StandardizeColumns(tape, x, pass.Weight(mean_), pass.Weight(variance_), epsilon_)
                   : StandardizeRows(tape, x, epsilon_);
    return Activate(tape, ScaleAndShift(tape, x, pass.Weight(scale_), pass.Weight(shift_)), activation_);
  }

 private:
  Activation activation_;
  float epsilon_;
  int scale_;
  int shift_;
  int mean_ = -1;
  int variance_ = -1;
};

class L2NormalizeLayer : public Layer {
 public:
  explicit L2NormalizeLayer(Builder& builder) : scale_(static_cast<float>(builder.config().l2_normalize().scale())) {
    builder.SetShape(builder.Joined());
  }

  Value Forward(Pass& pass, Inputs inputs) const override {
    return Scale(pass.tape(), UnitRows(pass.tape(), JoinColumns(pass.tape(), inputs)), scale_);
  }

 private:
  float scale_;
};

const Register<NormLayer> kNorm = {proto::Layer::kBatchNorm, proto::Layer::kLayerNorm};
const Register<L2NormalizeLayer> kL2Normalize = {proto::Layer::kL2Normalize};

}  // namespace
}  // namespace pt
