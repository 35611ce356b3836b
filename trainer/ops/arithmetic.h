#pragma once

#include "trainer/compute/kernels/function.h"
#include "trainer/ops/tape.h"

namespace pt {

// a + factor * b
Value Add(Tape& tape, Value a, Value b, float factor = 1);
inline Value Subtract(Tape& tape, Value a, Value b) { return Add(tape, a, b, -1); }

// Of one or more terms.
Value Sum(Tape& tape, std::span<const Value> terms);

// Element by element. If one of the two has a single column, it scales the other's rows.
Value Multiply(Tape& tape, Value a, Value b);
// a * b + c, all of one shape. `c` may be null.
Value MultiplyAdd(Tape& tape, Value a, Value b, Value c);

Value Scale(Tape& tape, Value x, float factor);

// Of each element.
Value Apply(Tape& tape, Value x, const kernels::Function& function);

// One column: the sum of each row.
Value RowSum(Tape& tape, Value x);

// One column: the dot product of each pair of rows.
Value RowDot(Tape& tape, Value a, Value b);
// One column: the dot product of each row of `x` with the one row of `row`.
Value DotWithRow(Tape& tape, Value x, Value row);

// In training, zeroes a share `rate` of the values and scales up the rest. The mask follows the seed and the place,
// with the rows counted from `first_row`, or named by `keys`, which are on the host.
Value Dropout(Tape& tape, Value x, float rate, std::uint64_t seed, Index first_row = 0, std::span<const Key> keys = {});

}  // namespace pt
