// All threading inside a step goes through the calling thread's team. A step has about a hundred barriers, so the team
// never waits for a member that has not started: the caller does that member's share. On a busy machine a run then
// slows in proportion to the cores it gets, where an OpenMP team would lose a time slice at every barrier.
#pragma once

#include <absl/functional/function_ref.h>

#include "trainer/base/types.h"

namespace pt {

// The cores that this process may run on.
int AvailableCores();

// The size of the calling thread's team. Each thread that runs steps sets its own. Idle members spin, so a team
// beside other busy threads is kept small, and may have `spare` more for chores that are long and rare.
void SetThreadCount(int count, int spare = 0);
int ThreadCount();
int SpareThreads();

// How many threads should share `work` so that each has at least `least` of it: from one to the whole team.
Index ThreadsFor(Index work, Index least);

// Runs task(0) to task(count - 1), handing them out in order to whichever thread is free. If tasks throw, the exception
// of the lowest one is rethrown once all have ended. Called from inside a task, it runs on that thread alone.
void ParallelFor(Index count, absl::FunctionRef<void(Index)> task);

// The same, but task i goes to the same thread each time if that thread is free, so that it finds its data in that
// core's cache.
void ParallelForPinned(Index count, absl::FunctionRef<void(Index)> task);

}  // namespace pt
