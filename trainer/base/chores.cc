#include "trainer/base/chores.h"

#include <xmmintrin.h>

#include <atomic>

#include "trainer/base/tasks.h"
#include "trainer/base/team.h"

namespace pt {

// The team shares it, and may ask it for a task long after the last.
class Chores::List {
 public:
  List(Index count, std::function<void(Index)> task) : count_(count), task_(std::move(task)) {}

  bool RunOne() {
    const Index number = next_++;
    if (number >= count_) return false;
    _mm_setcsr(float_mode_);
    tasks_.Run(task_, number);
    ++ended_;
    ended_.notify_one();
    return true;
  }

  void DropTheRest() {
    const Index begun = std::min(next_.exchange(count_), count_);
    for (Index ended = ended_; ended < begun; ended = ended_) ended_.wait(ended);
  }

  void Rethrow() const { tasks_.Rethrow(); }

 private:
  Index count_;
  std::function<void(Index)> task_;
  unsigned float_mode_ = _mm_getcsr();
  Tasks tasks_;
  std::atomic<Index> next_ = 0;
  std::atomic<int> ended_ = 0;
};

Chores::~Chores() {
  if (list_) list_->DropTheRest();
}

void Chores::Start(Index count, std::function<void(Index)> task, int threads) {
  list_ = std::make_shared<List>(count, std::move(task));
  if (count > 0 && threads > 1) BorrowedTeam::OrOwn().Offer(threads, [list = list_] { return list->RunOne(); });
}

void Chores::Finish() {
  const std::shared_ptr<List> list = std::move(list_);
  const unsigned float_mode = _mm_getcsr();
  while (list->RunOne()) {
  }
  _mm_setcsr(float_mode);
  list->DropTheRest();
  list->Rethrow();
}

}  // namespace pt
