#include "trainer/ops/wide.h"

#include <numeric>

#include "test/support/catch.h"
#include "test/support/matrices.h"
#include "trainer/compute/cpu/cpu_device.h"
#include "trainer/ops/sieve.h"

namespace pt {
namespace {

// Enough rows and classes for several tiles, the last of them short.
constexpr Index kRows = 515;
constexpr Index kClasses = 1301;
constexpr Index kWidth = 5;

struct WideProblem {
  RandomMatrix x{kRows, kWidth, 1, 2, 3};
  RandomMatrix classes{kClasses, kWidth, 2};
  RandomMatrix bias{1, kClasses, 3};

  std::vector<double> Scores(Index row) const {
    std::vector<double> scores(kClasses);
    for (Index c = 0; c < kClasses; ++c) scores[c] = RowDotOf(x.view(), row, classes.view(), c) + bias(0, c);
    return scores;
  }
};

}  // namespace

TEST_CASE("The wide log sum and its gradients match brute force") {
  const WideProblem problem;
  const RandomMatrix upstream(kRows, 1, 4);
  // Scores near 200 would overflow a plain sum of exponentials.
  const float offset = GENERATE(0.0F, 200.0F);
  for (Index c = 0; c < kClasses; ++c) problem.bias.view()(0, c) += offset;

  // Row r excludes the classes whose number is r modulo 200. Every tile has some.
  std::vector<std::int32_t> ids(kClasses);
  for (std::int32_t c = 0; c < kClasses; ++c) ids[c] = c % 200;
  SparseMatrix labels{.columns = 200};
  std::vector<double> log_sums(kRows);
  std::vector<double> of_x(kRows * kWidth);
  std::vector<double> of_classes(kClasses * kWidth);
  std::vector<double> of_bias(kClasses);
  for (Index row = 0; row < kRows; ++row) {
    labels.Add(row % 200);
    labels.EndRow();
    std::vector<double> terms = problem.Scores(row);
    for (Index c = 0; c < kClasses; ++c) terms[c] = ids[c] == row % 200 ? 0 : std::exp(terms[c]);
    const double total = std::accumulate(terms.begin(), terms.end(), 0.0);
    log_sums[row] = std::log(total);
    for (Index c = 0; c < kClasses; ++c) {
      const double slope = upstream(row, 0) * terms[c] / total;
      of_bias[c] += slope;
      for (Index i = 0; i < kWidth; ++i) {
        of_x[row * kWidth + i] += slope * problem.classes(c, i);
        of_classes[c * kWidth + i] += slope * problem.x(row, i);
      }
    }
  }

  const auto device = MakeCpuDevice();
  Tape tape(*device);
  for (const int count : {1, 2, 3}) {
    for (const bool bf16 : {false, device->has_bf16()}) {
      const Threads threads(count);
      CAPTURE(offset, count, bf16);
      REQUIRE(Tiles(*device, kRows, kClasses).count() > 2);
      tape.Begin({.training = true, .bf16 = bf16});
      Value x = tape.Wrap(problem.x.view(), true);
      Value classes = tape.Wrap(problem.classes.view(), true);
      Value bias = tape.Wrap(problem.bias.view(), true);
      const Exclusion exclusion = {TransposeAndUpload(tape, labels), {ids.data(), kRows, kClasses, 0}};
      // Used twice, with half the gradient each time, so that the second adds to the first.
      for (int use = 0; use < 2; ++use) {
        Value y = WideLogSumExp(tape, x, classes, bias, exclusion);
        CHECK(WorstError(Flat(y->value), log_sums) < (bf16 ? 2e-3 : 1e-6));
        y->gradient = tape.New(kRows, 1);
        for (Index row = 0; row < kRows; ++row) y->gradient(row, 0) = upstream.view()(row, 0) / 2;
      }
      tape.Backward();
      const double tolerance = bf16 ? 5e-3 : 2e-5;
      CHECK(WorstError(Flat(x->gradient), of_x) < tolerance);
      CHECK(WorstError(Flat(classes->gradient), of_classes) < tolerance);
      CHECK(WorstError(Flat(bias->gradient), of_bias) < tolerance);
    }
  }
}

TEST_CASE("The top classes are those of a full sort, with ties going to the earlier class") {
  const WideProblem problem;
  // In eighths every score is exact, and many tie.
  for (const Matrix matrix : {problem.x.view(), problem.classes.view(), problem.bias.view()}) {
    for (Index i = 0; i < matrix.size(); ++i) {
      float& value = matrix(i / matrix.columns, i % matrix.columns);
      value = std::round(8 * value) / 8;
    }
  }
  std::vector<std::vector<std::pair<double, std::int32_t>>> sorted(kRows);
  for (Index row = 0; row < kRows; ++row) {
    for (const double score : problem.Scores(row)) sorted[row].emplace_back(-score, sorted[row].size());
    std::ranges::sort(sorted[row]);
  }

  const auto device = MakeCpuDevice();
  Tape tape(*device);
  for (const int count : {1, 2, 3}) {
    for (const Index k : {Index{1}, Index{20}, kClasses + 5}) {
      const Threads threads(count);
      CAPTURE(count, k);
      tape.Begin({});
      const MatrixOf<const Ranked> top =
          TopClasses(tape, tape.Wrap(problem.x.view(), false), tape.Wrap(problem.classes.view(), false),
                     tape.Wrap(problem.bias.view(), false), k);
      REQUIRE(top.columns == std::min(k, kClasses));
      Index wrong = 0;
      for (Index i = 0; i < top.size(); ++i) {
        const Ranked& found = top(i / top.columns, i % top.columns);
        wrong += std::pair(-double{found.score}, found.place) == sorted[i / top.columns][i % top.columns] ? 0 : 1;
      }
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("Classes whose order bf16 would reverse are ranked as in f32") {
  constexpr Index kMany = 5000;
  constexpr Index kWide = 40;
  constexpr Index kBest = 7;
  // Every class rounds down to ones, by nearly the most that bf16 can lose, and so do the examples.
  constexpr float kAlmostHalfAStep = 0x1.f8p-9F;
  const RandomMatrix x(kRows, kWide, 1);
  const RandomMatrix classes(kMany, kWide, 2);
  for (Index i = 0; i < kRows * kWide; ++i) x.view()(i / kWide, i % kWide) = 1 + kAlmostHalfAStep;
  for (Index i = 0; i < kMany * kWide; ++i) classes.view()(i / kWide, i % kWide) = 1 + kAlmostHalfAStep - 0x1p-14F;
  const auto place_of_best = [](Index rank) { return kMany - 1 - 701 * rank; };
  for (Index rank = 0; rank < kBest; ++rank)
    std::fill_n(classes.view().Row(place_of_best(rank)), kWide - 4 * rank, 1 + kAlmostHalfAStep);

  const auto device = MakeCpuDevice();
  Tape tape(*device);
  const Threads threads(GENERATE(1, 2, 3));
  Value in = tape.Wrap(x.view(), false);
  Value rows = tape.Wrap(classes.view(), false);
  REQUIRE(Sieve::Pays(*device, in, rows, kBest) == device->has_bf16());
  const bool biased = GENERATE(false, true);
  const MatrixOf<const Ranked> top =
      TopClasses(tape, in, rows, biased ? tape.Wrap(tape.Filled(1, kMany, -30), false) : nullptr, kBest);
  Index wrong = 0;
  for (Index i = 0; i < top.size(); ++i) {
    const Ranked found = top(i / kBest, i % kBest);
    const double score = RowDotOf(x.view(), 0, classes.view(), found.place) - (biased ? 30 : 0);
    wrong += found.place == place_of_best(i % kBest) && std::abs(found.score - score) < 1e-4 ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("The top classes' shares are those of the whole softmax") {
  const WideProblem problem;
  const auto device = MakeCpuDevice();
  Tape tape(*device);
  const Threads threads(GENERATE(1, 3));
  const MatrixOf<const Ranked> top =
      TopClasses(tape, tape.Wrap(problem.x.view(), false), tape.Wrap(problem.classes.view(), false),
                 tape.Wrap(problem.bias.view(), false), 3, /*softmax=*/true);
  double worst = 0;
  for (Index row = 0; row < kRows; ++row) {
    const auto scores = problem.Scores(row);
    double total = 0;
    for (const double score : scores) total += std::exp(score);
    for (const Ranked& found : std::span(top.Row(row), top.columns))
      worst = std::max(worst, std::abs(found.score * total / std::exp(scores[found.place]) - 1));
  }
  CHECK(worst < 1e-5);
}

TEST_CASE("Ranking no classes gives no answers, and scores that are not finite are refused") {
  const WideProblem problem;
  const auto device = MakeCpuDevice();
  Tape tape(*device);
  Value x = tape.Wrap(problem.x.view(), false);
  CHECK(TopClasses(tape, x, tape.Wrap(problem.classes.view().Rows(0, 0), false), nullptr, 3).columns == 0);
  x->value(7, 0) = std::numeric_limits<float>::quiet_NaN();
  CHECK_THROWS_WITH(TopClasses(tape, x, tape.Wrap(problem.classes.view(), false), nullptr, 3),
                    Catch::Contains("not finite"));
}

}  // namespace pt
