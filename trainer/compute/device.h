#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <string>

#include "trainer/compute/matrix.h"

namespace pt {

// One input of a matrix product, in f32 or bf16.
struct Operand {
  const void* data = nullptr;
  bool half = false;
  // As stored. If `transposed`, the product takes the columns as rows.
  Index rows = 0;
  Index columns = 0;
  Index stride = 0;
  bool transposed = false;

  Operand() = default;
  template <typename T>
  Operand(MatrixOf<T> matrix)  // NOLINT(google-explicit-constructor)
      : data(matrix.data), half(sizeof(T) == 2), rows(matrix.rows), columns(matrix.columns), stride(matrix.stride) {}

  Operand Transposed() const {
    Operand result = *this;
    result.transposed = !transposed;
    return result;
  }
  Operand Rows(Index first, Index count) const { return Block(first * stride, count, columns); }
  Operand Columns(Index first, Index count) const { return Block(first, rows, count); }

 private:
  Operand Block(Index offset, Index row_count, Index column_count) const {
    Operand result = *this;
    result.data = static_cast<const char*>(data) + offset * (half ? 2 : 4);
    result.rows = row_count;
    result.columns = column_count;
    return result;
  }
};

// Memory, kernels and matrix products. Work takes effect in the order given, but perhaps only when CopyOut waits for
// it. The host may touch the device's memory only if it `is_host`.
class Device {
 public:
  virtual ~Device() = default;

  // For the log, such as "CPU (avx512)".
  virtual std::string name() const = 0;
  // Whether products in bf16 are faster than in f32.
  virtual bool has_bf16() const = 0;
  virtual bool is_host() const = 0;
  // Whether it can round the f32 inputs of products to TF32, and whether it does from now on.
  virtual bool has_tf32() const { return false; }
  virtual void AllowTf32(bool /*allowed*/) {}

  // Aligned to 64 bytes, with any contents.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* memory) = 0;
  // The host's bytes may change once this returns.
  virtual void CopyIn(void* to, const void* from, size_t bytes) = 0;
  virtual void CopyOut(void* to, const void* from, size_t bytes) = 0;
  // Not for the host.
  virtual size_t FreeBytes() { return 0; }

  // Wait returns once the work given before that Mark is done, and later work goes on. Any thread may call Wait.
  virtual Index Mark() { return 0; }
  virtual void Wait(Index /*mark*/) {}

  // Runs the kernel at that place in kernels::All. Call it through Launch, in launch.h.
  virtual void Run(int kernel, const void* functor, size_t functor_bytes, Index rows, Index columns) = 0;

  // out = a b, or with `add`, out += a b. Both inputs have one type.
  virtual void Product(const Operand& a, const Operand& b, Matrix out, bool add) = 0;
  // The softmax of each row, by a library's routine. False if the device has none for these matrices.
  virtual bool Softmax(ConstMatrix /*in*/, Matrix /*out*/) { return false; }

  // Runs tasks with separate outputs; each costs about that many values. A task does nothing but launch one kernel that
  // sums no columns. It must not throw, and several threads may each call it for some of the rows.
  virtual void RunTasks(std::span<const Index> costs, absl::FunctionRef<void(Index)> task) = 0;

  // Wide work is cut into `lanes` tasks, each going through tiles of about `tile_values` that stay in its cache.
  virtual Index lanes() const = 0;
  virtual Index tile_values() const = 0;
  virtual void RunLanes(absl::FunctionRef<void(Index)> task) = 0;
};

}  // namespace pt
