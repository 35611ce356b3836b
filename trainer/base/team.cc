#include "trainer/base/team.h"

#include <xmmintrin.h>

#include <atomic>
#include <thread>

namespace pt {

class alignas(128) Team::Worker {
 public:
  Worker(Team& team, Index member) : team_(team), member_(member), thread_([this] { Serve(); }) {}
  ~Worker() {
    Set(kQuitting);
    thread_.join();
  }

  void Post(const absl::FunctionRef<void(Index)>& share) {
    share_.store(&share, std::memory_order_relaxed);
    float_mode_ = _mm_getcsr();
    // No fence, so the leader goes straight on. Should the worker just then fall asleep, the leader does its share.
    state_.store(kPosted, std::memory_order_release);
    if (sleepers_.load(std::memory_order_relaxed) > 0) Wake();
  }

  void RunHereUnlessStarted() {
    if (Claim(kIdle)) (*share_.load())(member_);
  }

  void Finish() {
    WaitUntil([this] { return state_ != kRunning; });
  }

  void Wake() {
    ++changes_;
    changes_.notify_all();
  }

 private:
  static constexpr int kIdle = 0;
  static constexpr int kPosted = 1;
  static constexpr int kRunning = 2;
  static constexpr int kQuitting = 3;

  void Serve() {
    while (true) {
      WaitUntil([this] { return state_ != kIdle || team_.has_chores_; });
      if (state_ == kQuitting) return;
      if (team_.has_chores_) team_.DoNewestChore();
      if (team_.has_chores_) continue;
      PrefetchShare();
      if (!Claim(kRunning)) continue;
      if (_mm_getcsr() != float_mode_) _mm_setcsr(float_mode_);
      (*share_.load())(member_);
      Set(kIdle);
    }
  }

  bool Claim(int next) {
    int expected = kPosted;
    return state_ == kPosted && state_.compare_exchange_strong(expected, next);
  }

  // A share refers, through several closures, to the frames above it on the leader's stack. Each line of those is a
  // trip to the leader's core, and the trips would otherwise be made one after another.
  PT_INLINED void PrefetchShare() const {
    constexpr std::uintptr_t kLine = 64;
    constexpr std::uintptr_t kLines = 16;
    // As a number, since there may be no share yet.
    const auto first = reinterpret_cast<std::uintptr_t>(share_.load(std::memory_order_relaxed)) - kLine;
    for (std::uintptr_t line = 0; line <= kLines; ++line)
      __builtin_prefetch(reinterpret_cast<void*>(first + line * kLine));
  }

  void Set(int state) {
    state_ = state;
    if (sleepers_ > 0) Wake();
  }

  // Spins for about a kernel's time, then offers the core to others for a few milliseconds, then sleeps.
  template <typename Ready>
  void WaitUntil(const Ready& ready) {
    constexpr int kSpins = 1000;
    constexpr int kYields = 4000;
    for (int round = 0;; ++round) {
      if (ready()) return;
      if (round < kSpins) {
        _mm_pause();
      } else if (round < kSpins + kYields) {
        std::this_thread::yield();
      } else {
        ++sleepers_;
        if (const unsigned changes = changes_; !ready()) changes_.wait(changes);
        --sleepers_;
        round = 0;
      }
    }
  }

  std::atomic<int> state_ = kIdle;
  std::atomic<const absl::FunctionRef<void(Index)>*> share_ = nullptr;
  unsigned float_mode_ = 0;
  // The rest seldom change, and so stay in the caches of both threads.
  alignas(128) std::atomic<int> sleepers_ = 0;
  std::atomic<unsigned> changes_ = 0;
  Team& team_;
  Index member_;
  std::thread thread_;
};

namespace {
thread_local Team* borrowed_team = nullptr;
}  // namespace

BorrowedTeam::BorrowedTeam(Team& team) { borrowed_team = &team; }
BorrowedTeam::~BorrowedTeam() { borrowed_team = nullptr; }

Team& BorrowedTeam::OrOwn() {
  thread_local Team own;
  return borrowed_team != nullptr ? *borrowed_team : own;
}

Team::Team() = default;
Team::~Team() = default;

void Team::Run(Index members, absl::FunctionRef<void(Index)> share) {
  const Index others = members - 1;
  Hire(members);
  for (Index i = 0; i < others; ++i) workers_[i]->Post(share);
  share(0);
  for (Index i = 0; i < others; ++i) workers_[i]->RunHereUnlessStarted();
  for (Index i = 0; i < others; ++i) workers_[i]->Finish();
}

void Team::Offer(Index members, std::function<bool()> chore) {
  Hire(members);
  {
    const std::lock_guard lock(mutex_);
    chores_.push_back(std::make_shared<std::function<bool()>>(std::move(chore)));
    has_chores_ = true;
  }
  for (Index i = 0; i < members - 1; ++i) workers_[i]->Wake();
}

void Team::Hire(Index members) {
  while (std::ssize(workers_) < members - 1)
    workers_.push_back(std::make_unique<Worker>(*this, std::ssize(workers_) + 1));
}

// The newest is the one that is needed soonest.
void Team::DoNewestChore() {
  std::unique_lock lock(mutex_);
  if (chores_.empty()) return;
  const Chore chore = chores_.back();
  lock.unlock();
  if ((*chore)()) return;
  lock.lock();
  std::erase(chores_, chore);
  has_chores_ = !chores_.empty();
}

}  // namespace pt
