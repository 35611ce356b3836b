// Compiles every kernel for every instruction set. Only these functions get the wider instructions, by inlining all
// that they call, so nothing that the linker shares between files can hold an instruction that the processor lacks.
#include "trainer/compute/cpu/launchers.h"

#include <array>

#include "trainer/compute/cpu/loops.h"
#include "trainer/compute/kernels/list.h"

namespace pt {
namespace {

#define PT_INSTRUCTION_SET(Name, ...)                                                                        \
  struct Name {                                                                                              \
    template <typename K>                                                                                    \
    __attribute__((__VA_ARGS__)) static void Run(const void* functor, Index begin, Index end, Index columns, \
                                                 float* sums) {                                              \
      cpu::RunRows<K>(functor, begin, end, columns, sums);                                                   \
    }                                                                                                        \
  }

PT_INSTRUCTION_SET(Baseline, flatten);
PT_INSTRUCTION_SET(Avx2, flatten, target("avx2,fma,bmi2"));
PT_INSTRUCTION_SET(Avx512, flatten, target("avx512f,avx512bw,avx512dq,avx512vl,fma,bmi2,prfchw"));

template <typename InstructionSet, typename K>
constexpr CpuKernel Compile() {
  CpuKernel kernel{&InstructionSet::template Run<K>};
  if constexpr (kernels::SumsColumns<K>) {
    kernel.finish = [](const void* functor, const float* sums, Index columns) {
      for (Index column = 0; column < columns; ++column) static_cast<const K*>(functor)->Finish(column, sums[column]);
    };
  } else if constexpr (kernels::ReducesSegments<K>) {
    kernel.entries_before = [](const void* functor, Index row) { return static_cast<const K*>(functor)->Begin(row); };
  }
  return kernel;
}

template <typename InstructionSet, typename... Ks>
std::span<const CpuKernel> CompileAll(kernels::List<Ks...> /*list*/) {
  static constexpr std::array kTable = {Compile<InstructionSet, Ks>()...};
  return kTable;
}

}  // namespace

std::span<const CpuKernels> SupportedCpuKernels() {
  static const std::array<CpuKernels, 3> kAll = {{{"baseline", CompileAll<Baseline>(kernels::All())},
                                                  {"avx2", CompileAll<Avx2>(kernels::All())},
                                                  {"avx512", CompileAll<Avx512>(kernels::All())}}};
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  return std::span(kAll).first(1 + (avx2 ? 1 : 0) + (avx512 ? 1 : 0));
}

}  // namespace pt
