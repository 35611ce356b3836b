#include "trainer/model/layers/register.h"
#include "trainer/ops/arithmetic.h"
#include "trainer/ops/shape.h"

namespace pt {
namespace {

// x = x0 * (W x + b) + x, where W may be up * down.
class CrossLayer : public Layer {
 public:
  explicit CrossLayer(Builder& builder) {
    const proto::Cross& config = builder.config().cross();
    const Shape in = builder.Joined();
    const Index rank = config.rank() > 0 ? builder.Size("rank", config.rank()) : 0;
    for (Index i = 0; i < builder.Size("depth", config.depth()); ++i) {
      const Affine down =
          rank > 0 ? builder.MakeAffine(fmt::format("{}.down_", i), in.width, rank, Activation::kLinear, false)
                   : Affine();
      rounds_.push_back({down, builder.MakeAffine(fmt::format("{}.", i), rank > 0 ? rank : in.width, in.width)});
    }
    builder.SetShape(in);
  }

  Value Forward(Pass& pass, Inputs inputs) const override {
    Tape& tape = pass.tape();
    Value x0 = JoinColumns(tape, inputs);
    Value x = x0;
    for (const auto& [down, up] : rounds_) x = MultiplyAdd(tape, x0, up(pass, down.weight >= 0 ? down(pass, x) : x), x);
    return x;
  }

 private:
  struct Round {
    Affine down;
    Affine up;
  };

  std::vector<Round> rounds_;
};

const Register<CrossLayer> kCross = {proto::Layer::kCross};

}  // namespace
}  // namespace pt
