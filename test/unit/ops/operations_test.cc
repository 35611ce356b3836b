// What the end-to-end references cannot see: random masks, bf16 and extreme scores.
#include "test/support/catch.h"
#include "test/support/matrices.h"
#include "trainer/compute/cpu/cpu_device.h"
#include "trainer/ops/arithmetic.h"
#include "trainer/ops/linear.h"
#include "trainer/ops/loss.h"

namespace pt {

TEST_CASE("Dropout zeroes its share, keeps the mean, and uses one mask in both directions") {
  const auto device = MakeCpuDevice();
  Tape tape(*device);
  tape.Begin({.training = true});
  Value x = tape.Wrap(tape.Filled(400, 100, 1), true);
  Value y = Dropout(tape, x, 0.2F, 5);
  const std::vector<double> mask = Flat(y->value);
  const Index dropped = std::ranges::count(mask, 0);
  CHECK(dropped == Approx(8000).margin(300));
  CHECK(std::ranges::count(mask, 1.25) == 40000 - dropped);
  CHECK(Flat(y->value.Rows(0, 1)) != Flat(y->value.Rows(1, 1)));

  y->gradient = tape.Filled(400, 100, 1);
  tape.Backward();
  CHECK(Flat(x->gradient) == mask);
  CHECK(Flat(Dropout(tape, x, 0.2F, 6)->value) != mask);
  CHECK(Flat(Dropout(tape, x, 0.2F, 5, 10)->value.Rows(0, 390)) == Flat(y->value.Rows(10, 390)));

  tape.Begin({});
  x = tape.Wrap(tape.Filled(4, 10, 1), true);
  CHECK(Flat(Dropout(tape, x, 0.2F, 5)->value) == std::vector<double>(40, 1));
}

TEST_CASE("A linear map in bf16 is within rounding of the one in f32") {
  const auto device = MakeCpuDevice();
  if (!device->has_bf16()) return;
  const Activation activation = GENERATE(Activation::kLinear, Activation::kTanh, Activation::kGelu);
  const Index rows = GENERATE(1, 300);
  const RandomMatrix a(rows, 17, 1, 1, 2);
  const RandomMatrix b(rows, 5, 2);
  const RandomMatrix weight(9, 22, 3, 0.3);
  const RandomMatrix bias(1, 9, 4);
  const RandomMatrix upstream(rows, 9, 5, 1 / std::sqrt(rows), 1);
  Tape tape(*device);
  const auto results = [&](bool bf16) {
    tape.Begin({.training = true, .bf16 = bf16});
    const std::array<Value, 4> sources = {tape.Wrap(a.view(), true), tape.Wrap(b.view(), true),
                                          tape.Wrap(weight.view(), true), tape.Wrap(bias.view(), true)};
    Value y = Linear(tape, std::span(sources).first(2), sources[2], sources[3], activation);
    y->gradient = upstream.view();
    tape.Backward();
    std::vector<double> all = Flat(y->value);
    for (Value source : sources) std::ranges::copy(Flat(source->gradient), std::back_inserter(all));
    return all;
  };
  const double error = WorstError(results(true), results(false));
  CHECK(error > 1e-5);
  CHECK(error < 1e-2);
}

TEST_CASE("Losses and their gradients stay exact at extreme scores") {
  const auto device = MakeCpuDevice();
  Tape tape(*device);
  std::vector<float> scores = {1e4F, -1e4F, -1e4F, -2e4F};
  const auto check = [&](const auto& operation, const std::vector<double>& values, const std::vector<double>& slopes) {
    tape.Begin({.training = true});
    Value x = tape.Wrap(AsMatrix(scores.data(), 2, 2), true);
    Value y = operation(x);
    y->gradient = tape.Filled(y->rows(), y->columns(), 1);
    tape.Backward();
    CHECK(WorstError(Flat(y->value), values) < 1e-7);
    CHECK(WorstError(Flat(x->gradient), slopes) < 1e-7);
  };
  check([&](Value x) { return SoftplusSum(tape, x); }, {1e4, 0}, {1, 0, 0, 0});
  check([&](Value x) { return LogSumExp(tape, x); }, {1e4, -1e4}, {1, 0, 1, 0});
  check([&](Value x) { return Softmax(tape, x); }, {1, 0, 1, 0}, {0, 0, 0, 0});
}

}  // namespace pt
