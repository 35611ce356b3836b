#include "trainer/compute/cpu/cpu_device.h"

#include <pmmintrin.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>
#include <vector>

#include "trainer/base/error.h"
#include "trainer/base/pages.h"
#include "trainer/base/parallel.h"
#include "trainer/compute/cpu/launchers.h"
#include "trainer/compute/cpu/product.h"

namespace pt {
namespace {

// Less work than this is done sooner than another thread is woken.
constexpr Index kLeastValuesPerThread = 4096;

const CpuKernels& ChooseKernels() {
  const std::span<const CpuKernels> supported = SupportedCpuKernels();
  const char* asked = std::getenv("PADDLE_CPU_ISA");
  if (asked == nullptr) return supported.back();
  std::vector<std::string> names;
  for (const CpuKernels& kernels : supported) {
    if (kernels.instruction_set == asked) return kernels;
    names.emplace_back(kernels.instruction_set);
  }
  throw UserError("PADDLE_CPU_ISA is \"{}\", which this processor does not have.{}", asked, Suggest(asked, names));
}

// Decayed weights and optimizer state drift into denormal numbers, which are many times slower.
void FlushDenormals() {
  constexpr unsigned kFlush = _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
  if ((_mm_getcsr() & kFlush) != kFlush) _mm_setcsr(_mm_getcsr() | kFlush);
}

// Set while every member of a team makes the same launch, and does only its own rows.
struct Member {
  Index number = 0;
  Index count = 0;
};
thread_local Member member;

class CpuDevice : public Device {
 public:
  std::string name() const override { return fmt::format("CPU ({})", kernels_.instruction_set); }
  bool has_bf16() const override { return kernels_.instruction_set == "avx512" && CpuHasBf16(); }
  bool is_host() const override { return true; }

  void* Allocate(size_t bytes) override {
    Pages pages(std::max<size_t>(bytes, 1));
    void* memory = pages.as<void>();
    allocations_.emplace(memory, std::move(pages));
    return memory;
  }
  void Free(void* memory) override { allocations_.erase(memory); }
  void CopyIn(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void CopyOut(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }

  void Run(int number, const void* functor, size_t /*functor_bytes*/, Index rows, Index columns) override {
    FlushDenormals();
    const CpuKernel& kernel = kernels_.kernels[number];
    const auto work_before = [&](Index row) {
      if (kernel.entries_before == nullptr) return row;
      return row + kernel.entries_before(functor, row) - kernel.entries_before(functor, 0);
    };
    const Index work = work_before(rows);
    const Index parts =
        member.count > 0 ? member.count : ThreadsFor(work * std::max<Index>(columns, 8), kLeastValuesPerThread);
    const auto first_row = [&](Index part) -> Index {
      if (part == 0 || part == parts || kernel.entries_before == nullptr) return rows * part / parts;
      Index row = 0;
      for (auto stride = static_cast<Index>(std::bit_floor<size_t>(rows)); stride > 0; stride /= 2) {
        if (row + stride <= rows && work_before(row + stride) <= work * part / parts) row += stride;
      }
      return row;
    };

    if (member.count > 0)
      return kernel.run(functor, first_row(member.number), first_row(member.number + 1), columns, nullptr);

    // Each part's sums start on a cache line of their own.
    thread_local Pages scratch;
    const Index spacing = kernel.finish != nullptr ? (columns / 32 + 1) * 32 : 0;
    scratch.Reserve(parts * spacing * sizeof(float));
    auto* sums = scratch.as<float>();
    ParallelForPinned(parts, [&](Index part) {
      kernel.run(functor, first_row(part), first_row(part + 1), columns, sums + part * spacing);
    });
    if (kernel.finish == nullptr) return;
    for (Index part = 1; part < parts; ++part) {
      std::transform(sums, sums + columns, sums + part * spacing, sums, std::plus());
    }
    kernel.finish(functor, sums, columns);
  }

  void Product(const Operand& a, const Operand& b, Matrix out, bool add) override {
    if (out.size() == 0) return;
    FlushDenormals();
    if (a.rows > 0 && a.columns > 0) {
      CpuProduct(a, b, out, add);
    } else if (!add) {
      for (Index row = 0; row < out.rows; ++row) std::fill_n(out.Row(row), out.columns, 0.0F);
    }
  }

  // Each thread does its rows of the tasks that would leave others waiting, and then takes whole ones of the rest.
  void RunTasks(std::span<const Index> costs, absl::FunctionRef<void(Index)> task) override {
    FlushDenormals();
    const Index total = std::reduce(costs.begin(), costs.end());
    const Index threads = ThreadsFor(total, kLeastValuesPerThread);
    const Index heavy = total / (4 * threads);
    std::atomic<Index> next = 0;
    ParallelForPinned(threads, [&](Index number) {
      member = {number, threads};
      for (Index i = 0; i < std::ssize(costs); ++i) {
        if (costs[i] > heavy) task(i);
      }
      member = {};
      for (Index i = next++; i < std::ssize(costs); i = next++) {
        if (costs[i] <= heavy) task(i);
      }
    });
  }

  Index lanes() const override { return ThreadCount(); }
  Index tile_values() const override { return Index{64} << 10; }
  void RunLanes(absl::FunctionRef<void(Index)> task) override {
    FlushDenormals();
    ParallelForPinned(lanes(), task);
  }

 private:
  const CpuKernels& kernels_ = ChooseKernels();
  std::map<void*, Pages> allocations_;
};

}  // namespace

std::unique_ptr<Device> MakeCpuDevice() { return std::make_unique<CpuDevice>(); }

}  // namespace pt
