#pragma once

#include <deque>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "trainer/compute/arena.h"
#include "trainer/compute/kernels/form.h"
#include "trainer/compute/sparse_matrix.h"

namespace pt {

struct Node {
  // Only its shape, if the value was asked for in bf16 alone.
  Matrix value;
  // Null until something flows back to it.
  Matrix gradient;
  // The value in bf16, once a product has needed it.
  MatrixOf<Half> half;
  bool needs_gradient = false;
  // The gradient's memory is also another node's, so it must not be added to in place.
  bool borrowed = false;

  Index rows() const { return value.rows; }
  Index columns() const { return value.columns; }
};

// A matrix on the tape. It lasts until the tape's next Begin.
using Value = Node*;

// Records one step's operations and runs their gradients in reverse. It also owns that step's memory.
class Tape {
 public:
  struct Mode {
    // Without it nothing is recorded, and dropout and batch norm act as in testing.
    bool training = false;
    bool bf16 = false;
  };

  explicit Tape(Device& device);

  void Begin(Mode mode);
  Device& device() const { return device_; }
  bool training() const { return mode_.training; }
  bool bf16() const { return mode_.bf16; }

  // Of the device's memory, since Begin.
  size_t bytes() const { return memory_.used(); }

  // On the device, with any contents.
  template <typename T = float>
  MatrixOf<T> New(Index rows, Index columns) {
    return AsMatrix(static_cast<T*>(memory_.Allocate(rows * columns * sizeof(T))), rows, columns);
  }
  // For memory from New that nothing will read again.
  template <typename T>
  void Recycle(MatrixOf<T> matrix) {
    if (matrix.contiguous()) memory_.Recycle(matrix.data, matrix.size() * sizeof(T));
  }
  Matrix Filled(Index rows, Index columns, float value);

  // On the host, zeroed.
  template <typename T>
  std::span<T> NewOnHost(Index count) {
    static_assert(std::is_trivially_destructible_v<T>);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
    T* items = static_cast<T*>(host_memory_.Allocate(count * sizeof(T)));
    std::uninitialized_value_construct_n(items, count);
    return {items, static_cast<size_t>(count)};
  }
  template <typename T>
  std::span<T> KeepOnHost(std::span<const T> items) {
    const std::span<T> kept = NewOnHost<T>(std::ssize(items));
    std::copy(items.begin(), items.end(), kept.begin());
    return kept;
  }
  SparseMatrix& NewSparse(Index columns);

  // The host's items, on the device; null if there are none. They must not change during the step.
  template <typename Range>
  auto Upload(const Range& items) -> const std::remove_cvref_t<decltype(items[0])>* {
    using T = std::remove_cvref_t<decltype(items[0])>;
    if (items.empty()) return nullptr;
    if (device_.is_host()) return items.data();
    T* copy = New<T>(1, std::ssize(items)).data;
    device_.CopyIn(copy, items.data(), items.size() * sizeof(T));
    return copy;
  }
  // The device's matrix, contiguous and on the host. This waits for the device.
  std::span<const float> Download(ConstMatrix matrix) { return Download(matrix, device_); }
  // The same through another queue of the device, once the matrix is finished. The tape's own queue is left alone.
  std::span<const float> Download(ConstMatrix matrix, Device& reader);

  Value Wrap(Matrix value, bool needs_gradient);
  Value Constant(std::span<const float> on_host, Index rows, Index columns);
  // A new value that needs a gradient if one of its sources does. Sources may be null.
  Value Result(Index rows, Index columns, std::initializer_list<Value> sources);

  // `backward` runs if a gradient reaches `result`. It must not change that gradient.
  template <typename F>
  void OnBackward(Value result, const F& backward) {
    static_assert(std::is_trivially_destructible_v<F>);
    if (!result->needs_gradient) return;
    records_.push_back({result, new (host_memory_.Allocate(sizeof(F))) F(backward),
                        [](const void* closure) { (*static_cast<const F*>(closure))(); }});
  }
  // Runs and drops the records after the first `kept`.
  void Backward(size_t kept = 0);
  size_t records() const { return records_.size(); }

  // The ways to add to a gradient. For a kernel that puts every element:
  kernels::Sink SinkOf(Value value);
  // For one that adds to some:
  Matrix Accumulator(Value value);
  // And for a finished matrix, which is used without a copy if it is the first. `shared` means that others use it too.
  void AddGradient(Value value, Matrix gradient, bool shared);

 private:
  struct Record {
    Value result;
    const void* closure;
    void (*run)(const void*);
  };

  Device& device_;
  std::unique_ptr<Device> host_;
  Arena memory_;
  Arena host_memory_;
  Mode mode_;
  std::vector<Record> records_;
  std::deque<SparseMatrix> sparse_;
  size_t sparse_used_ = 0;
};

inline bool NeedsGradient(Value value) { return value != nullptr && value->needs_gradient; }

}  // namespace pt
