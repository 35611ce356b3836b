#include "trainer/model/layers/register.h"

namespace pt {
namespace {

class FcLayer : public Layer {
 public:
  explicit FcLayer(Builder& builder) {
    const proto::Fc& config = builder.config().fc();
    const Shape in = builder.Joined();
    size_ = builder.Size("size", config.size());
    affine_ = builder.MakeAffine("", in.width, size_, ToActivation(config.activation()), config.bias());
    builder.SetShape(size_, in.steps);
  }

  Value Forward(Pass& pass, Inputs inputs) const override { return affine_(pass, inputs); }
  bool only_multiplies() const override { return size_ > 1; }
  Value ForwardToProducts(Pass& pass, Inputs inputs) const override {
    return Linear(pass.tape(), inputs, pass.Weight(affine_.weight), pass.Weight(affine_.bias), affine_.activation,
                  /*only_for_products=*/true);
  }

 private:
  Index size_;
  Affine affine_;
};

const Register<FcLayer> kFc = {proto::Layer::kFc};

}  // namespace
}  // namespace pt
