// The loop behind each form of kernel. Columns go in chunks of a fixed width, each of which compiles to a few whole
// vector instructions: rows are short here, and a general vector loop would spend them in its prologue and remainder.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "trainer/base/ahead.h"
#include "trainer/compute/kernels/form.h"

namespace pt::cpu {

template <int kWidth>
using Lanes = std::integral_constant<int, kWidth>;

// Calls body(Lanes<width>, first column) on chunks that cover the columns from `first`. The widths are falling powers
// of 2.
template <int kWidth, int... kNarrower, typename Body>
PT_KERNEL void ForChunks(Index columns, const Body& body, Index first = 0) {
  const Index end = columns & -Index{kWidth};
  for (; first != end; first += kWidth) body(Lanes<kWidth>(), first);
  if constexpr (sizeof...(kNarrower) > 0) {
    if (end != columns) ForChunks<kNarrower...>(columns, body, end);
  }
}

template <int kWidth, typename Body>
PT_KERNEL void ForLanes(Lanes<kWidth> /*lanes*/, const Body& body) {
  if constexpr (kWidth == 1) {
    body(0);
  } else {
#pragma omp simd
    for (Index lane = 0; lane < kWidth; ++lane) body(lane);
  }
}

template <typename Body>
PT_KERNEL void ForColumns(Index columns, const Body& body) {
  ForChunks<32, 16, 4, 1>(columns, [&](auto lanes, Index first) PT_INLINED {
    ForLanes(lanes, [&](Index lane) PT_INLINED { body(first + lane); });
  });
}

// Runs the rows in turn, and asks for the memory of each far enough ahead for it to arrive.
template <typename K, typename Body>
PT_KERNEL void ForRows(const K& kernel, Index begin, Index end, Index columns, const Body& body) {
  if constexpr (requires { kernel.Prefetch(begin); }) {
    constexpr Index kValuesAhead = 768;
    Ahead(
        begin, end, [&](Index row) PT_INLINED { kernel.Prefetch(row); }, body,
        std::clamp<Index>(kValuesAhead / columns, 12, kReadsAhead));
  } else {
    for (Index row = begin; row < end; ++row) body(row);
  }
}

template <typename Op, typename Term>
PT_KERNEL float ReduceColumns(Index columns, const Term& term) {
  float wide[16];
  float narrow[4];
  float rest = Op::kIdentity;
  ForLanes(Lanes<16>(), [&](Index lane) PT_INLINED { wide[lane] = Op::kIdentity; });
  ForLanes(Lanes<4>(), [&](Index lane) PT_INLINED { narrow[lane] = Op::kIdentity; });
  ForChunks<32, 16, 4, 1>(columns, [&](auto lanes, Index first) PT_INLINED {
    if constexpr (lanes() == 32) {
      // A term that stores bf16 fills a whole vector only with 32 lanes.
      float terms[32];
      ForLanes(lanes, [&](Index lane) PT_INLINED { terms[lane] = term(first + lane); });
      ForLanes(Lanes<16>(), [&](Index lane) PT_INLINED {
        wide[lane] = Op::Combine(wide[lane], Op::Combine(terms[lane], terms[lane + 16]));
      });
    } else {
      float* totals = lanes() == 16 ? wide : lanes() == 4 ? narrow : &rest;
      ForLanes(lanes, [&](Index lane) PT_INLINED { totals[lane] = Op::Combine(totals[lane], term(first + lane)); });
    }
  });
  float quad[4];
  ForLanes(Lanes<4>(), [&](Index lane) PT_INLINED {
    quad[lane] =
        Op::Combine(Op::Combine(Op::Combine(wide[lane], wide[lane + 4]), Op::Combine(wide[lane + 8], wide[lane + 12])),
                    narrow[lane]);
  });
  return Op::Combine(Op::Combine(Op::Combine(quad[0], quad[2]), Op::Combine(quad[1], quad[3])), rest);
}

template <int kWidth, size_t /*row*/>
using SumsOfRow = std::array<float, kWidth>;

// The rows at `kRows` from `number`, whose segments have one length.
template <typename K, size_t... kRows>
PT_KERNEL void RunSegments(const K& kernel, Index number, Index columns, std::index_sequence<kRows...> /*rows*/) {
  using Op = typename K::Reduction;
  const std::array rows = {kernels::RowOf(kernel, number + Index{kRows})...};
  const std::array begins = {kernel.Begin(number + Index{kRows})...};
  const Index length = kernel.Begin(number + 1) - begins[0];
  ForChunks<64, 32, 16, 4, 1>(columns, [&](auto lanes, Index first) PT_INLINED {
    // Each row's sums are a variable of their own, which keeps them in registers.
    const auto sum = [&](auto... totals) PT_INLINED {
      ForLanes(lanes, [&](Index lane) PT_INLINED { ((totals[lane] = Op::kIdentity), ...); });
      for (Index j = 0; j < length; ++j) {
        const std::array entries = {kernel.Entry(rows[kRows], begins[kRows] + j)...};
        ForLanes(lanes, [&](Index lane) PT_INLINED {
          ((totals[lane] = Op::Combine(totals[lane], kernel.Term(entries[kRows], first + lane))), ...);
        });
      }
      (ForLanes(lanes, [&](Index lane) PT_INLINED { kernel.Finish(rows[kRows], first + lane, totals[lane]); }), ...);
    };
    sum(SumsOfRow<lanes(), kRows>()...);
  });
}

template <typename K>
PT_KERNEL void RunRow(const K& kernel, Index number, Index columns) {
  const auto row = kernels::RowOf(kernel, number);
  if constexpr (kernels::ReducesRows<K>) {
    const float total = columns == 1 ? kernel.Term(row, 0)
                                     : ReduceColumns<typename K::Reduction>(
                                           columns, [&](Index column) PT_INLINED { return kernel.Term(row, column); });
    if constexpr (kernels::HasApply<K>) {
      const float value = kernel.Finish(row, total);
      ForColumns(columns, [&](Index column) PT_INLINED { kernel.Apply(row, column, value); });
    } else {
      kernel.Finish(row, total);
    }
  } else if constexpr (kernels::ReducesSegments<K>) {
    RunSegments(kernel, number, columns, std::index_sequence<0>());
  } else {
    ForColumns(columns, [&](Index column) PT_INLINED { kernel(row, column); });
  }
}

// With a single column, the rows take the lanes where they can.
template <typename K>
PT_KERNEL void RunColumn(const K& kernel, Index begin, Index end) {
  if constexpr (kernels::HasAt<K> || kernels::ReducesSegments<K>) {
    ForRows(kernel, begin, end, 1, [&](Index row) PT_INLINED { RunRow(kernel, row, 1); });
  } else {
#pragma omp simd
    for (Index row = begin; row < end; ++row) RunRow(kernel, row, 1);
  }
}

template <typename K>
PT_KERNEL void RunRows(const void* functor, Index begin, Index end, Index columns, float* sums) {
  // A copy, so that the compiler knows that no store changes it.
  const K kernel = *static_cast<const K*>(functor);
  if constexpr (kernels::SumsColumns<K>) {
    std::fill_n(sums, columns, 0.0F);
    for (Index row = begin; row < end; ++row) {
      ForColumns(columns, [&](Index column) PT_INLINED { sums[column] += kernel.Term(row, column); });
    }
  } else if (columns == 1) {
    RunColumn(kernel, begin, end);
  } else {
    if constexpr (kernels::HasEvenSegments<K>) {
      // One row's sum would wait for each addition in turn.
      constexpr Index kTogether = 4;
      for (; begin + kTogether <= end; begin += kTogether)
        RunSegments(kernel, begin, columns, std::make_index_sequence<kTogether>());
    }
    ForRows(kernel, begin, end, columns, [&](Index row) PT_INLINED { RunRow(kernel, row, columns); });
  }
}

}  // namespace pt::cpu
