#include "trainer/compute/cpu/product.h"

#include <absl/container/node_hash_map.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <dnnl.hpp>

#include "trainer/base/pages.h"
#include "trainer/base/parallel.h"

namespace pt {
namespace {

using DataType = dnnl::memory::data_type;

dnnl::memory::desc Describe(const Operand& operand) {
  const DataType type = operand.half ? DataType::bf16 : DataType::f32;
  if (operand.transposed) return {{operand.columns, operand.rows}, type, {1, operand.stride}};
  return {{operand.rows, operand.columns}, type, {operand.stride, 1}};
}

// oneDNN 3 takes a single column to be contiguous, whatever its stride.
bool IsSpacedColumn(const Operand& x) { return DNNL_VERSION_MAJOR >= 3 && x.columns == 1 && x.stride != 1; }

Operand Unspaced(Operand x, std::vector<float>& room) {
  if (!IsSpacedColumn(x)) return x;
  const Index size = x.half ? 2 : 4;
  room.resize(x.rows);
  for (Index row = 0; row < x.rows; ++row)
    std::memcpy(reinterpret_cast<char*>(room.data()) + row * size, x.Rows(row, 1).data, size);
  x.data = room.data();
  x.stride = 1;
  return x;
}

// Some of oneDNN's products point the stack at a block of the heap, below which a signal's frame would overwrite other
// data. So a thread that multiplies has a stack for handlers, which must ask for it with SA_ONSTACK.
class SignalStack {
 public:
  SignalStack() {
    const stack_t own = {.ss_sp = memory_.as<void>(), .ss_size = memory_.size()};
    sigaltstack(&own, &before_);
  }
  SignalStack(const SignalStack&) = delete;
  ~SignalStack() { sigaltstack(&before_, nullptr); }

 private:
  Pages memory_{size_t{256} << 10};
  stack_t before_{};
};

// A thread's primitives: oneDNN ties each to its shape and to the thread that made it.
class Primitives {
 public:
  // The team divides each product, so oneDNN must start no threads of its own.
  Primitives() { omp_set_num_threads(1); }

  void Run(const Operand& a, const Operand& b, Matrix out, bool add) {
    if (!IsSpacedColumn(out)) return Execute(Unspaced(a, rooms_[0]), Unspaced(b, rooms_[1]), out, add);
    Unspaced(out, rooms_[2]);
    Execute(Unspaced(a, rooms_[0]), Unspaced(b, rooms_[1]), AsMatrix(rooms_[2].data(), out.rows, 1), add);
    for (Index row = 0; row < out.rows; ++row) out(row, 0) = rooms_[2][row];
  }

 private:
  void Execute(const Operand& a, const Operand& b, Matrix out, bool add) {
    constexpr size_t kMostKept = 4096;
    if (kept_.size() >= kMostKept) kept_.clear();
    const Shape shape = {a.rows,   a.columns,           a.stride,   Index{a.transposed}, b.rows,       b.columns,
                         b.stride, Index{b.transposed}, out.stride, Index{add},          Index{a.half}};
    auto found = kept_.find(shape);
    if (found == kept_.end()) found = kept_.emplace(shape, Create(a, b, out, add)).first;
    Primitive& primitive = found->second;
    const std::array<const void*, 3> data = {a.data, b.data, out.data};
    std::array<dnnl_exec_arg_t, 3> arguments = {{{DNNL_ARG_SRC}, {DNNL_ARG_WEIGHTS}, {DNNL_ARG_DST}}};
    for (size_t i = 0; i < arguments.size(); ++i) {
      primitive.memories[i].set_data_handle(const_cast<void*>(data[i]));
      arguments[i].memory = primitive.memories[i].get();
    }
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.matmul.get(), stream_.get(), 3, arguments.data()),
                            "a matrix product failed");
  }

  using Shape = std::array<Index, 11>;
  struct Primitive {
    dnnl::matmul matmul;
    std::array<dnnl::memory, 3> memories;
  };

  Primitive Create(const Operand& a, const Operand& b, Matrix out, bool add) {
    dnnl::post_ops after;
    if (add) after.append_sum();
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(after);
#if DNNL_VERSION_MAJOR >= 3
    const dnnl::matmul::primitive_desc plan(engine_, Describe(a), Describe(b), Describe(out), attributes);
#else
    const dnnl::matmul::primitive_desc plan({Describe(a), Describe(b), Describe(out)}, attributes, engine_);
#endif
    const auto memory = [&](const Operand& operand) {
      return dnnl::memory(Describe(operand), engine_, DNNL_MEMORY_NONE);
    };
    return {dnnl::matmul(plan), {memory(a), memory(b), memory(out)}};
  }

  SignalStack signal_stack_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  absl::node_hash_map<Shape, Primitive> kept_;
  std::array<std::vector<float>, 3> rooms_;
};

constexpr Index kLeastRowsToSplit = 256;

// A copy with zeros in place of the first `count` rows.
Operand WithZeroRows(Operand x, Index count) {
  thread_local std::vector<char> room;
  const Index row_bytes = x.columns * (x.half ? 2 : 4);
  room.assign(x.rows * row_bytes, 0);
  for (Index row = count; row < x.rows; ++row) std::memcpy(&room[row * row_bytes], x.Rows(row, 1).data, row_bytes);
  x.data = room.data();
  x.stride = x.columns;
  return x;
}

// The rows of `a` are examples or steps, and a new count of them would cost a new primitive in every batch. So a
// multiple of 64 goes first, and then the last 16, 32, 48 or 64, of which those already done must add nothing.
void ProductOnThisThread(const Operand& a, const Operand& b, Matrix out, bool add) {
  thread_local Primitives primitives;
  constexpr Index kUnit = 64;
  constexpr Index kLastUnit = 16;
  const Index rest = a.rows % kUnit;
  if (a.rows < kLeastRowsToSplit || rest == 0 || (a.transposed && b.transposed)) return primitives.Run(a, b, out, add);
  const Index most = a.rows - rest;
  const Index count = (rest + kLastUnit - 1) / kLastUnit * kLastUnit;
  const Index from = a.rows - count;
  const Operand last = a.transposed || add ? WithZeroRows(a.Rows(from, count), count - rest) : a.Rows(from, count);
  if (a.transposed) {
    primitives.Run(a.Rows(0, most), b.Rows(0, most), out, add);
    primitives.Run(last, b.Rows(from, count), out, true);
  } else {
    primitives.Run(a.Rows(0, most), b, out.Rows(0, most), add);
    primitives.Run(last, b, out.Rows(from, count), add);
  }
}

// For a weight's gradient: each thread sums over the examples that it has in its cache, and the sums are then added.
void ProductByExamples(const Operand& a, const Operand& b, Matrix out, bool add, Index threads) {
  thread_local Pages scratch;
  scratch.Reserve((threads - 1) * out.size() * sizeof(float));
  const Matrix others = AsMatrix(scratch.as<float>(), (threads - 1) * out.rows, out.columns);
  ParallelForPinned(threads, [&](Index part) {
    const Index first = a.rows * part / threads;
    const Index count = a.rows * (part + 1) / threads - first;
    ProductOnThisThread(a.Rows(first, count), b.Rows(first, count),
                        part == 0 ? out : others.Rows((part - 1) * out.rows, out.rows), part == 0 && add);
  });
  constexpr Index kLeastSumsPerThread = Index{16} << 10;
  const Index adders = ThreadsFor(others.size(), kLeastSumsPerThread);
  ParallelForPinned(adders, [&](Index part) {
    for (Index row = out.rows * part / adders; row < out.rows * (part + 1) / adders; ++row) {
      float* sums = out.Row(row);
      for (Index other = row; other < others.rows; other += out.rows)
        std::transform(sums, sums + out.columns, others.Row(other), sums, std::plus());
    }
  });
}

}  // namespace

void CpuProduct(const Operand& a, const Operand& b, Matrix out, bool add) {
  constexpr Index kLeastTermsPerThread = Index{256} << 10;
  // Every block packs its own copy of its part of `b`, which pays only over enough rows.
  constexpr Index kLeastRows = 48;
  constexpr Index kLanes = 16;
  const Index terms = out.rows * std::max(out.columns, kLanes) * (a.transposed ? a.rows : a.columns);
  const Index threads = ThreadsFor(terms, kLeastTermsPerThread);
  // That pays if the sums are less to move between cores than the examples are. With few examples each it must pay
  // well, since every count of them is a new primitive.
  const Index margin = a.rows >= threads * kLeastRowsToSplit ? 1 : 4;
  if (a.transposed && !b.transposed && threads > 1 && a.rows * (out.rows + out.columns) > margin * threads * out.size())
    return ProductByExamples(a, b, out, add, threads);
  Index bands = std::clamp<Index>(out.rows / kLeastRows, 1, threads);
  while (threads % bands != 0) --bands;
  const Index strips = threads / bands;
  const Index vectors = (out.columns + kLanes - 1) / kLanes;
  // Bands are cut where the kernels cut their rows, so a thread finds what it last wrote in its own cache.
  ParallelForPinned(threads, [&](Index block) {
    const Index band = block / strips;
    const Index strip = block % strips;
    const Index row = out.rows * band / bands;
    const Index rows = out.rows * (band + 1) / bands - row;
    const Index column = vectors * strip / strips * kLanes;
    const Index columns = std::min(vectors * (strip + 1) / strips * kLanes, out.columns) - column;
    if (columns <= 0) return;
    ProductOnThisThread(a.transposed ? a.Columns(row, rows) : a.Rows(row, rows),
                        b.transposed ? b.Rows(column, columns) : b.Columns(column, columns),
                        out.Rows(row, rows).Columns(column, columns), add);
  });
}

bool CpuHasBf16() {
  const auto bf16 = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bf16) == bf16;
}

}  // namespace pt
