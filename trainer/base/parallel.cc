#include "trainer/base/parallel.h"

#include <omp.h>

#include <algorithm>
#include <atomic>

#include "trainer/base/tasks.h"
#include "trainer/base/team.h"

namespace pt {
namespace {

// 0 until it is set.
thread_local int team_size = 0;
thread_local int spare_threads = 0;

bool RanAlone(Index count, absl::FunctionRef<void(Index)> task) {
  if (count > 1 && ThreadCount() > 1) return false;
  for (Index i = 0; i < count; ++i) task(i);
  return true;
}

}  // namespace

int AvailableCores() { return omp_get_num_procs(); }

void SetThreadCount(int count, int spare) {
  team_size = count;
  spare_threads = spare;
}

int SpareThreads() { return Tasks::Inside() ? 0 : spare_threads; }

int ThreadCount() {
  if (Tasks::Inside()) return 1;
  if (team_size == 0) team_size = AvailableCores();
  return team_size;
}

Index ThreadsFor(Index work, Index least) { return std::clamp<Index>(work / least, 1, ThreadCount()); }

void ParallelFor(Index count, absl::FunctionRef<void(Index)> task) {
  if (RanAlone(count, task)) return;
  Tasks tasks;
  std::atomic<Index> next = 0;
  BorrowedTeam::OrOwn().Run(std::min<Index>(count, ThreadCount()), [&](Index /*member*/) {
    for (Index i = next++; i < count; i = next++) tasks.Run(task, i);
  });
  tasks.Rethrow();
}

void ParallelForPinned(Index count, absl::FunctionRef<void(Index)> task) {
  if (RanAlone(count, task)) return;
  Tasks tasks;
  const Index members = std::min<Index>(count, ThreadCount());
  BorrowedTeam::OrOwn().Run(members, [&](Index member) {
    for (Index i = count * member / members; i < count * (member + 1) / members; ++i) tasks.Run(task, i);
  });
  tasks.Rethrow();
}

}  // namespace pt
