#include "trainer/ops/linear.h"

#include <algorithm>

#include "trainer/compute/launch.h"

#include "trainer/ops/arithmetic.h"
#include "trainer/ops/normalize.h"
#include "trainer/ops/shape.h"

namespace pt {
namespace {

template <typename Visit>
auto WithActivation(Activation activation, const Visit& visit) {
  switch (activation) {
    case Activation::kRelu:
      return visit(kernels::Relu());
    case Activation::kSigmoid:
      return visit(kernels::Logistic());
    case Activation::kTanh:
      return visit(kernels::HyperbolicTangent());
    case Activation::kGelu:
      return visit(kernels::Gelu());
    case Activation::kSilu:
      return visit(kernels::Silu());
    case Activation::kLeakyRelu:
      return visit(kernels::LeakyRelu());
    case Activation::kSoftplus:
      return visit(kernels::SmoothRelu());
    case Activation::kLinear:
      break;
  }
  return visit(kernels::Identity());
}

bool SlopeNeedsInput(Activation activation) {
  return WithActivation(activation, []<typename F>(F) { return F::kNeedsInput; });
}

void LaunchActivate(Tape& tape, Activation activation, Matrix in, Value bias, Matrix out) {
  WithActivation(activation, [&]<typename F>(F) {
    Launch(tape.device(), in,
           kernels::Activate<F>{.in = in, .bias = bias != nullptr ? bias->value.data : nullptr, .out = out});
  });
}

// The gradient before the activation. It also adds to the bias's gradient.
template <typename T>
MatrixOf<T> BeforeActivation(Tape& tape, Activation activation, Matrix in, Value bias, Value y) {
  const MatrixOf<T> out = tape.New<T>(y->rows(), y->columns());
  const kernels::Sink of_bias = NeedsGradient(bias) ? tape.SinkOf(bias) : kernels::Sink();
  if (y->value) {
    WithActivation(activation, [&]<typename F>(F) {
      Launch(tape.device(), out,
             kernels::ActivateGradient<F, T>{
                 .saved = F::kNeedsInput ? in : y->value, .gradient = y->gradient, .out = out, .bias = of_bias});
    });
  } else if constexpr (std::is_same_v<T, Half>) {
    Launch(tape.device(), out,
           kernels::ActivateGradient<kernels::Relu, Half, Half>{
               .saved = y->half, .gradient = y->gradient, .out = out, .bias = of_bias});
  }
  if (!y->borrowed) tape.Recycle(y->gradient);
  return out;
}

template <typename T>
MatrixOf<T> Pack(Tape& tape, std::span<const Value> inputs, Index columns) {
  const MatrixOf<T> packed = tape.New<T>(inputs[0]->rows(), columns);
  Index first = 0;
  for (Value input : inputs) {
    Launch(tape.device(), input->value,
           kernels::Convert<T>{.in = input->value, .out = packed.Columns(first, input->columns())});
    first += input->columns();
  }
  return packed;
}

void ProductInto(Tape& tape, Value x, const Operand& a, const Operand& b) {
  const bool add = static_cast<bool>(x->gradient);
  tape.device().Product(a, b, add ? tape.Accumulator(x) : tape.SinkOf(x).out, add);
}

// One product serves the inputs from the first to the last that needs a gradient.
void InputGradients(Tape& tape, std::span<const Value> inputs, const Operand& gradient, const Operand& weight) {
  Index first = 0;
  for (; !inputs.empty() && !inputs.front()->needs_gradient; inputs = inputs.subspan(1))
    first += inputs.front()->columns();
  while (!inputs.empty() && !inputs.back()->needs_gradient) inputs = inputs.first(inputs.size() - 1);
  Index columns = 0;
  for (Value input : inputs) columns += input->columns();
  if (inputs.size() == 1) ProductInto(tape, inputs[0], gradient, weight.Columns(first, columns));
  if (inputs.size() <= 1) return;
  const Matrix joined = tape.New(gradient.rows, columns);
  tape.device().Product(gradient, weight.Columns(first, columns), joined, false);
  first = 0;
  for (Value input : inputs) {
    tape.AddGradient(input, joined.Columns(first, input->columns()), false);
    first += input->columns();
  }
}

}  // namespace

Operand ForProduct(Tape& tape, Value x) {
  if (!tape.bf16()) return x->value;
  if (!x->half) x->half = Pack<Half>(tape, std::span(&x, 1), x->columns());
  return x->half;
}

Value Activate(Tape& tape, Value x, Activation activation) {
  if (activation == Activation::kLinear) return x;
  Value y = tape.Result(x->rows(), x->columns(), {x});
  LaunchActivate(tape, activation, x->value, nullptr, y->value);
  tape.OnBackward(
      y, [=, &tape] { tape.AddGradient(x, BeforeActivation<float>(tape, activation, x->value, nullptr, y), false); });
  return y;
}

Value Linear(Tape& tape, std::span<const Value> given, Value weight, Value bias, Activation activation,
             bool only_for_products) {
  // A product with one output would use one lane of each vector.
  if (weight->rows() == 1 && given[0]->value)
    return Activate(tape, AddRow(tape, DotWithRow(tape, JoinColumns(tape, given), weight), bias), activation);
  const std::span<const Value> inputs = tape.KeepOnHost(given);
  const Operand x = inputs.size() == 1 ? ForProduct(tape, inputs[0])
                    : tape.bf16()      ? Operand(Pack<Half>(tape, inputs, weight->columns()))
                                       : Operand(Pack<float>(tape, inputs, weight->columns()));
  const Operand w = ForProduct(tape, weight);
  Value y = tape.Result(x.rows, weight->rows(), {weight, bias});
  y->needs_gradient = y->needs_gradient || std::ranges::any_of(inputs, NeedsGradient);
  const Matrix sums = SlopeNeedsInput(activation) ? tape.New(y->rows(), y->columns()) : y->value;
  const bool bare = bias == nullptr && activation == Activation::kLinear;
  tape.device().Product(x, w.Transposed(), sums, false);
  // Rounding keeps the sign, which is all that this activation's slope needs. oneDNN's own ReLU would hide a NaN.
  if (only_for_products && tape.bf16() && activation == Activation::kRelu) {
    y->half = tape.New<Half>(y->rows(), y->columns());
    Launch(tape.device(), sums,
           kernels::Activate<kernels::Relu, Half>{
               .in = sums, .bias = bias != nullptr ? bias->value.data : nullptr, .out = y->half});
    tape.Recycle(sums);
    y->value.data = nullptr;
  } else if (!bare) {
    LaunchActivate(tape, activation, sums, bias, y->value);
  }

  tape.OnBackward(y, [=, &tape] {
    const auto spread = [&](auto gradient) {
      InputGradients(tape, inputs, gradient, w);
      if (weight->needs_gradient) ProductInto(tape, weight, Operand(gradient).Transposed(), x);
      return gradient;
    };
    if (tape.bf16()) {
      tape.Recycle(spread(BeforeActivation<Half>(tape, activation, sums, bias, y)));
    } else if (bare) {
      spread(y->gradient);
    } else {
      tape.Recycle(spread(BeforeActivation<float>(tape, activation, sums, bias, y)));
    }
  });
  return y;
}

}  // namespace pt
