#include "trainer/model/layers/register.h"
#include "trainer/model/layers/row_loss.h"
#include "trainer/ops/arithmetic.h"

namespace pt {
namespace {

class CostLayer : public RowLoss {
 public:
  explicit CostLayer(Builder& builder) : config_(builder.config().cost()) {
    const size_t compared = config_.type() == proto::Cost::TOTAL ? 1 : 2;
    const size_t count = compared + (config_.weighted() ? 1 : 0);
    const std::vector<Shape> shapes = builder.Connect(count, count);
    builder.Require(shapes[0].width == shapes[compared - 1].width, "compares a width of {} with one of {}.",
                    shapes[0].width, shapes[compared - 1].width);
    builder.Require(!config_.weighted() || shapes.back().width == 1, "needs a last input of width 1.");
    builder.Require(config_.type() == proto::Cost::HUBER ? config_.delta() > 0 : !config_.has_delta(),
                    "needs a `delta` above 0 for HUBER, and none otherwise.");
    builder.Require(!config_.logits() || config_.type() >= proto::Cost::CROSS_ENTROPY,
                    "has `logits`, which only a cross-entropy takes.");
    const auto sequence = std::ranges::find_if(shapes, &Shape::sequence);
    SetSteps(builder, sequence == shapes.end() ? -1 : sequence->steps);
  }

  Value Forward(Pass& pass, Inputs inputs) const override {
    Tape& tape = pass.tape();
    Value losses = config_.type() == proto::Cost::TOTAL ? RowSum(tape, inputs[0]) : Compare(tape, inputs[0], inputs[1]);
    return config_.weighted() ? Multiply(tape, losses, inputs.back()) : losses;
  }

 private:
  Value Compare(Tape& tape, Value x, Value y) const {
    using Type = kernels::Function::Type;
    const auto total = [&](Value value, Type type) {
      return RowSum(tape, Apply(tape, value, {type, static_cast<float>(config_.delta())}));
    };
    const auto surprise = [&](Value p, Value share) {
      return RowDot(tape, share, Apply(tape, p, {.type = Type::kLog, .scale = -1}));
    };
    const auto rest = [&](Value share) { return Apply(tape, share, {.scale = -1, .shift = 1}); };
    switch (config_.type()) {
      case proto::Cost::HUBER:
        return total(Subtract(tape, x, y), Type::kHuber);
      case proto::Cost::MODIFIED_HUBER:
        return total(Multiply(tape, x, Apply(tape, y, {.scale = 2, .shift = -1})), Type::kModifiedHuber);
      case proto::Cost::CROSS_ENTROPY:
        if (!config_.logits()) return surprise(x, y);
        return Subtract(tape, Multiply(tape, LogSumExp(tape, x), RowSum(tape, y)), RowDot(tape, x, y));
      case proto::Cost::BINARY_CROSS_ENTROPY:
        if (!config_.logits()) return Add(tape, surprise(x, y), surprise(rest(x), rest(y)));
        return Subtract(tape, SoftplusSum(tape, x), RowDot(tape, x, y));
      default:
        return total(Subtract(tape, x, y), Type::kSquare);
    }
  }

  proto::Cost config_;
};

const Register<CostLayer> kCost = {proto::Layer::kCost};

}  // namespace
}  // namespace pt
