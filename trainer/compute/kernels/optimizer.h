#pragma once

#include "trainer/base/random.h"
#include "trainer/compute/kernels/sparse.h"

namespace pt::kernels {

// What every update has in common. Row r of the gradient belongs to row rows[r] of the weights, or without `rows`, r.
struct UpdateTarget {
  struct Row {
    const float* gradient;
    float* values;
    float* state;
  };
  ConstMatrix gradient;
  const std::int32_t* rows;
  Matrix values;
  Matrix state;
  float gradient_scale;
  float clip;
  float rate;
  float l1;
  float l2;
  // Set to 1 on meeting a value that is not finite.
  int* fault;

  PT_KERNEL Row At(Index row) const {
    const Index place = rows != nullptr ? rows[row] : row;
    return {gradient.Row(row), values.Row(place), state.Row(place)};
  }
  PT_INLINED void Prefetch(Index row) const {
    if (rows != nullptr) PrefetchRow</*kForWriting=*/true>(values.Row(rows[row]), values.columns + state.columns);
  }
  PT_KERNEL float Clipped(Row row, Index column) const { return Clamp(gradient_scale * row.gradient[column], clip); }
  PT_KERNEL float Regularized(Row row, Index column) const { return Clipped(row, column) + l2 * row.values[column]; }
  PT_KERNEL float Shrunk(float value) const { return value - Clamp(value, rate * l1); }
};

// A rule maps a weight, its gradient and its state to the new weight. `first` and `second` are the weight's own state.
struct SgdRule {
  PT_KERNEL float operator()(float w, float g, float rate, float* /*first*/, float* /*second*/) const {
    return w - rate * g;
  }
};

struct MomentumRule {
  float momentum;
  // The step is of_gradient * g + of_velocity * v.
  float of_gradient;
  float of_velocity;
  PT_KERNEL float operator()(float w, float g, float rate, float* velocity, float* /*second*/) const {
    const float v = *velocity = momentum * *velocity + g;
    return w - rate * (of_gradient * g + of_velocity * v);
  }
};

// Adagrad keeps all of the old squares and adds all of the new; RMSProp takes shares of each.
struct SquaresRule {
  float keep;
  float add;
  float initial;
  float epsilon;
  PT_KERNEL float operator()(float w, float g, float rate, float* squares, float* /*second*/) const {
    const float s = *squares = keep * *squares + add * g * g;
    return w - rate * g / (sqrtf(initial + s) + epsilon) + 0 * s;
  }
};

struct AdamRule {
  float beta1;
  float beta2;
  // 1 - beta, rounded once.
  float rest1;
  float rest2;
  // 1 / (1 - beta^step)
  float correction1;
  float correction2;
  float epsilon;
  float weight_decay;
  PT_KERNEL float operator()(float w, float g, float rate, float* mean, float* squares) const {
    const float m = *mean = beta1 * *mean + rest1 * g;
    const float v = *squares = beta2 * *squares + rest2 * g * g;
    return w * (1 - rate * weight_decay) - rate * correction1 * m / (sqrtf(correction2 * v) + epsilon) + 0 * v;
  }
};

// The paper's z is kept as its distance from the value that yields the present weight, so a weight's random or
// pretrained start counts. What is saved is the part of z that L1 holds back.
struct FtrlRule {
  float beta;
  float l1;
  float l2;
  PT_KERNEL float operator()(float w, float g, float rate, float* held_back, float* squares) const {
    const float n = *squares = *squares + g * g;
    const float stiffness = (beta + sqrtf(n)) / Max(rate, 1e-30F) + l2;
    const float z = *held_back + g - w * stiffness;
    const float held = *held_back = Clamp(z, l1);
    return rate > 0 && stiffness > 0 ? (held - z) / stiffness : w;
  }
};

// The config's Adaptive. The state is the velocity, then as far as the scale needs them the squares and a third value.
struct AdaptiveRule {
  enum class Scale { kOne, kAdagrad, kDecayedAdagrad, kCenteredRmsProp, kAdadelta, kAdamax };
  Scale scale;
  float momentum;
  float decay;
  float epsilon;
  float l1;
  // Added to the gradient, and applied after the step. One of the two is 0.
  float l2;
  float proximal_l2;

  PT_KERNEL float ScaleOf(float g, float* squares, Index gap) const {
    if (scale == Scale::kOne) return 1;
    const float old = *squares;
    if (scale == Scale::kAdagrad) return 1 / sqrtf((*squares = old + g * g) + epsilon);
    if (scale == Scale::kAdamax) return 1 / Max(*squares = Max(decay * old, fabsf(g)), epsilon);
    // Except in Adadelta, the first square counts in full.
    const float a = *squares = decay * old + (old == 0 && scale != Scale::kAdadelta ? 1 : 1 - decay) * g * g;
    if (scale == Scale::kDecayedAdagrad) return 1 / sqrtf(a + epsilon);
    float& third = squares[gap];
    if (scale == Scale::kCenteredRmsProp) {
      third = decay * third + (1 - decay) * g;
      return 1 / sqrtf(Max(a - third * third, 0) + epsilon);
    }
    const float s = sqrtf((third + epsilon) / (a + epsilon));
    third = decay * third + (1 - decay) * s * s * g * g;
    return s;
  }
  PT_KERNEL float operator()(float w, float g, float rate, float* velocity, float* squares) const {
    const bool adamax = scale == Scale::kAdamax;
    const float pull = g + l2 * w;
    const float step = rate * ScaleOf(adamax ? pull : g, squares, squares - velocity);
    const float v = *velocity = momentum * *velocity - (adamax ? 1 - momentum : step) * pull;
    w += adamax ? step * v : v;
    return (w - Clamp(w, step * l1)) / (1 + step * proximal_l2);
  }
};

// The reduction is only a test for infinity and NaN: 0 * x is 0 for every other x.
template <typename Rule>
struct Update : RowReduction<>, UpdateTarget {
  Rule rule;
  PT_KERNEL float Term(Row row, Index column) const {
    float* own = row.state + column;
    const float value = Shrunk(rule(row.values[column], Regularized(row, column), rate, own, own + values.columns));
    row.values[column] = value;
    return 0 * value + 0 * row.gradient[column];
  }
  PT_KERNEL void Finish(Row /*row*/, float zero) const {
    if (zero != 0) *fault = 1;
  }
};

struct RowwiseAdagrad : RowReduction<>, UpdateTarget {
  float initial;
  float epsilon;
  PT_KERNEL float Term(Row row, Index column) const {
    const float g = Regularized(row, column);
    return g * g + 0 * row.gradient[column];
  }
  PT_KERNEL float Finish(Row row, float total) const {
    const float squares = *row.state += total / static_cast<float>(values.columns);
    if (0 * (squares + rate) != 0) *fault = 1;
    return rate / (sqrtf(initial + squares) + epsilon);
  }
  PT_KERNEL void Apply(Row row, Index column, float step) const {
    row.values[column] = Shrunk(row.values[column] - step * Regularized(row, column));
  }
};

// The factor that brings a vector within `limit`, from a column of sums of its squares.
struct LimitLength : ColumnSum {
  const float* squares;
  float limit;
  float* factor;
  PT_KERNEL float Term(Index row, Index /*column*/) const { return squares[row]; }
  PT_KERNEL void Finish(Index /*column*/, float total) const {
    *factor = sqrtf(total) > limit ? limit / sqrtf(total) : 1;
  }
};

// A row's first values, from its key alone: constant + uniform * U(-1, 1) + normal * N(0, 1).
struct InitializeRows : Each {
  struct Row {
    float* values;
    std::uint64_t bits;
  };
  // Without them, a row's key is its number.
  const Key* keys;
  std::uint64_t seed;
  float constant;
  float uniform;
  float normal;
  Matrix out;
  PT_KERNEL Row At(Index row) const { return {out.Row(row), RandomBits(seed, keys != nullptr ? keys[row] : row)}; }
  PT_KERNEL void operator()(Row row, Index column) const {
    const std::uint32_t bits = ElementBits(row.bits, column);
    const std::uint32_t more = Mix32(bits);
    // The sum of four uniform draws is as near to normal as a starting value needs, and takes no logarithm.
    const auto sum = static_cast<std::int32_t>((bits & 0xFFFFU) + (bits >> 16) + (more & 0xFFFFU) + (more >> 16));
    const float bell = static_cast<float>(sum - 2 * 0xFFFF) * (1.7320508F / 0x10000);
    row.values[column] = constant + uniform * (2 * UnitFloat(bits) - 1) + normal * bell;
  }
};

}  // namespace pt::kernels
