#include "test/support/catch.h"
#include "test/support/matrices.h"
#include "trainer/compute/cpu/cpu_device.h"
#include "trainer/compute/kernels/math.h"

namespace pt {
namespace {

// One input of a product, which sees it as `rows` by `columns`. Its values are exact in bf16.
class Factor {
 public:
  Factor(Index rows, Index columns, bool transposed, Index gap)
      : stored_(transposed ? columns : rows, transposed ? rows : columns, rows + 7 * columns, 1, gap),
        halves_(stored_.view().rows * stored_.view().stride + 1),
        transposed_(transposed) {
    for (size_t i = 0; i < halves_.size(); ++i) {
      kernels::Store(&halves_[i], stored_.view().data[i]);
      stored_.view().data[i] = kernels::Load(halves_[i]);
    }
  }

  Operand AsOperand(bool half) const {
    const Matrix view = stored_.view();
    const Operand operand =
        half ? Operand(MatrixOf<const Half>{halves_.data(), view.rows, view.columns, view.stride}) : Operand(view);
    return transposed_ ? operand.Transposed() : operand;
  }
  double operator()(Index row, Index column) const { return transposed_ ? stored_(column, row) : stored_(row, column); }

 private:
  RandomMatrix stored_;
  std::vector<Half> halves_;
  bool transposed_;
};

}  // namespace

TEST_CASE("Products are right for every transposition, stride and type") {
  // From 256 rows up, those of the first input are split into a multiple of 64 and the rest.
  const auto [m, k, n] = GENERATE(table<Index, Index, Index>({{1, 1, 1},
                                                              {1, 17, 5},
                                                              {5, 1, 17},
                                                              {17, 5, 1},
                                                              {1, 300, 1},
                                                              {20, 100, 17},
                                                              {257, 5, 3},
                                                              {561, 3, 5},
                                                              {3, 321, 5},
                                                              {9, 5001, 18},
                                                              {4, 0, 3}}));
  const Threads threads(GENERATE(1, 2));
  const auto device = MakeCpuDevice();
  for (int variant = 0; variant < 32; ++variant) {
    const bool transpose_a = (variant & 1) != 0;
    const bool transpose_b = (variant & 2) != 0;
    const bool add = (variant & 4) != 0;
    const Index gap = (variant & 8) != 0 ? 3 : 0;
    const bool half = (variant & 16) != 0;
    if (half && !device->has_bf16()) continue;
    const Factor a(m, k, transpose_a, gap);
    const Factor b(k, n, transpose_b, gap);
    const RandomMatrix out(m, n, 1, 1, gap);
    std::vector<double> expected = add ? Flat(out.view()) : std::vector<double>(m * n);
    for (Index i = 0; i < m * n; ++i) {
      for (Index j = 0; j < k; ++j) expected[i] += a(i / n, j) * b(j, i % n);
      if (!add) out.view()(i / n, i % n) = std::numeric_limits<float>::quiet_NaN();
    }
    device->Product(a.AsOperand(half), b.AsOperand(half), out.view(), add);
    CAPTURE(m, k, n, transpose_a, transpose_b, add, gap, half, ThreadCount());
    CHECK(WorstError(Flat(out.view()), expected) < 2e-5);
    CHECK(std::isnan(out(0, n)) == (gap > 0 || m == 1));
  }
}

}  // namespace pt
