#include "trainer/ops/arithmetic.h"

#include "trainer/compute/launch.h"

#include "trainer/ops/shape.h"

namespace pt {
namespace {

// Adds scaled rows of `in` to the gradient of `x`.
void ScaleRowsInto(Tape& tape, Value x, ConstMatrix in, ConstMatrix factors) {
  if (!x->needs_gradient) return;
  Launch(tape.device(), in, kernels::ScaleRows{.in = in, .factors = factors, .out = tape.SinkOf(x)});
}

void ScaleInto(Tape& tape, Value x, Matrix gradient, float factor) {
  if (factor == 1) {
    tape.AddGradient(x, gradient, true);
  } else if (x->needs_gradient) {
    Launch(tape.device(), gradient, kernels::Scale{.in = gradient, .factor = factor, .out = tape.SinkOf(x)});
  }
}

Value MultiplyRows(Tape& tape, Value x, Value factors) {
  Value y = tape.Result(x->rows(), x->columns(), {x, factors});
  Launch(tape.device(), y->value, kernels::ScaleRows{.in = x->value, .factors = factors->value, .out = {y->value}});
  tape.OnBackward(y, [=, &tape] {
    ScaleRowsInto(tape, x, y->gradient, factors->value);
    if (!factors->needs_gradient) return;
    Launch(tape.device(), x->value, kernels::RowDot{.a = x->value, .b = y->gradient, .out = tape.SinkOf(factors)});
  });
  return y;
}

}  // namespace

Value Add(Tape& tape, Value a, Value b, float factor) {
  Value y = tape.Result(a->rows(), a->columns(), {a, b});
  Launch(tape.device(), y->value, kernels::Scale{.in = b->value, .factor = factor, .out = {y->value, a->value}});
  tape.OnBackward(y, [=, &tape] {
    ScaleInto(tape, a, y->gradient, 1);
    ScaleInto(tape, b, y->gradient, factor);
  });
  return y;
}

Value Sum(Tape& tape, std::span<const Value> terms) {
  Value sum = terms[0];
  for (Value term : terms.subspan(1)) sum = Add(tape, sum, term);
  return sum;
}

Value Multiply(Tape& tape, Value a, Value b) {
  if (a->columns() != b->columns()) return b->columns() == 1 ? MultiplyRows(tape, a, b) : MultiplyRows(tape, b, a);
  return MultiplyAdd(tape, a, b, nullptr);
}

Value MultiplyAdd(Tape& tape, Value a, Value b, Value c) {
  Value y = tape.Result(a->rows(), a->columns(), {a, b, c});
  Launch(tape.device(), y->value,
         kernels::Multiply{.a = a->value, .b = b->value, .out = {y->value, c != nullptr ? c->value : Matrix()}});
  tape.OnBackward(y, [=, &tape] {
    tape.AddGradient(c, y->gradient, true);
    for (const auto& [x, other] : {std::pair(a, b), std::pair(b, a)}) {
      if (!x->needs_gradient) continue;
      Launch(tape.device(), x->value, kernels::Multiply{.a = y->gradient, .b = other->value, .out = tape.SinkOf(x)});
    }
  });
  return y;
}

Value Scale(Tape& tape, Value x, float factor) {
  if (factor == 1) return x;
  Value y = tape.Result(x->rows(), x->columns(), {x});
  Launch(tape.device(), y->value, kernels::Scale{.in = x->value, .factor = factor, .out = {y->value}});
  tape.OnBackward(y, [=, &tape] { ScaleInto(tape, x, y->gradient, factor); });
  return y;
}

Value Apply(Tape& tape, Value x, const kernels::Function& function) {
  Value y = tape.Result(x->rows(), x->columns(), {x});
  Launch(tape.device(), y->value, kernels::ApplyFunction{.function = function, .in = x->value, .out = y->value});
  tape.OnBackward(y, [=, &tape] {
    Launch(tape.device(), y->value,
           kernels::FunctionGradient{
               .function = function, .in = x->value, .gradient = y->gradient, .out = tape.SinkOf(x)});
  });
  return y;
}

Value RowSum(Tape& tape, Value x) {
  return x->columns() == 1 ? x : DotWithRow(tape, x, tape.Wrap(tape.Filled(1, x->columns(), 1), false));
}

Value RowDot(Tape& tape, Value a, Value b) {
  Value y = tape.Result(a->rows(), 1, {a, b});
  Launch(tape.device(), a->value, kernels::RowDot{.a = a->value, .b = b->value, .out = {y->value}});
  tape.OnBackward(y, [=, &tape] {
    ScaleRowsInto(tape, a, b->value, y->gradient);
    ScaleRowsInto(tape, b, a->value, y->gradient);
  });
  return y;
}

Value DotWithRow(Tape& tape, Value x, Value row) {
  const ConstMatrix repeated = {row->value.data, x->rows(), x->columns(), 0};
  Value y = tape.Result(x->rows(), 1, {x, row});
  Launch(tape.device(), x->value, kernels::RowDot{.a = x->value, .b = repeated, .out = {y->value}});
  tape.OnBackward(y, [=, &tape] {
    ScaleRowsInto(tape, x, repeated, y->gradient);
    if (!row->needs_gradient) return;
    const float* factors = Contiguous(tape, y->gradient).data;
    Launch(tape.device(), x->value,
           kernels::WeightedColumnSum<float>{.in = x->value, .factors = factors, .out = tape.SinkOf(row)});
  });
  return y;
}

Value Dropout(Tape& tape, Value x, float rate, std::uint64_t seed, Index first_row, std::span<const Key> keys) {
  if (!tape.training() || rate == 0) return x;
  const Key* row_keys = tape.Upload(keys);
  const auto drop = [=, &tape](ConstMatrix in, kernels::Sink out) {
    Launch(
        tape.device(), in,
        kernels::Dropout{.in = in, .seed = seed, .first_row = first_row, .keys = row_keys, .rate = rate, .out = out});
  };
  Value y = tape.Result(x->rows(), x->columns(), {x});
  drop(x->value, {y->value});
  tape.OnBackward(y, [=, &tape] { drop(y->gradient, tape.SinkOf(x)); });
  return y;
}

}  // namespace pt
