#pragma once

#include <functional>
#include <memory>

#include "trainer/base/parallel.h"

namespace pt {

// Tasks that the rest of the calling thread's team works through while the caller goes on. Meanwhile the caller does
// their shares of each ParallelFor, so every core is busy and none waits at a barrier. One thread calls it.
class Chores {
 public:
  Chores() = default;
  Chores(const Chores&) = delete;
  // Drops the tasks that have not begun, and waits for the others.
  ~Chores();

  // Hands out task(0) to task(count - 1) in order. A team of one leaves them all for Finish.
  void Start(Index count, std::function<void(Index)> task, int threads = ThreadCount());
  bool started() const { return list_ != nullptr; }
  // Joins in, and returns once all have ended. If tasks throw, the exception of the lowest one is rethrown.
  void Finish();

 private:
  class List;
  std::shared_ptr<List> list_;
};

}  // namespace pt
