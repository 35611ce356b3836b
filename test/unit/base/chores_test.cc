#include "trainer/base/chores.h"

#include <atomic>
#include <thread>
#include <vector>

#include "test/support/catch.h"
#include "trainer/base/error.h"
#include "trainer/base/parallel.h"

namespace pt {
namespace {

TEST_CASE("chores run once each, beside the caller's own parallel work") {
  SetThreadCount(GENERATE(1, 2, 5));
  for (int round = 0; round < 200; ++round) {
    std::vector<int> of_chores(round % 7);
    std::vector<int> of_loop(9);
    Chores chores;
    chores.Start(std::ssize(of_chores), [&](Index i) { of_chores[i] += ThreadCount(); });
    ParallelForPinned(std::ssize(of_loop), [&](Index i) { ++of_loop[i]; });
    chores.Finish();
    REQUIRE(of_chores == std::vector<int>(round % 7, 1));
    REQUIRE(of_loop == std::vector<int>(9, 1));
  }
}

TEST_CASE("a long chore holds up no parallel loop") {
  SetThreadCount(2);
  std::atomic<bool> begun = false;
  std::atomic<int> looped = 0;
  Chores chores;
  chores.Start(1, [&](Index) {
    begun = true;
    while (looped < 4) std::this_thread::yield();
  });
  while (!begun) std::this_thread::yield();
  ParallelForPinned(4, [&](Index) { ++looped; });
  chores.Finish();
  CHECK(looped == 4);
}

TEST_CASE("spare threads take a chore from a team of one, and no share of its loops") {
  SetThreadCount(1, 2);
  std::atomic<bool> done = false;
  Chores chores;
  chores.Start(
      1, [&](Index) { done = true; }, ThreadCount() + SpareThreads());
  while (!done) std::this_thread::yield();
  chores.Finish();
  std::vector<std::thread::id> threads(8);
  ParallelFor(8, [&](Index i) { threads[i] = std::this_thread::get_id(); });
  CHECK(threads == std::vector(8, std::this_thread::get_id()));
  SetThreadCount(1);
  CHECK(SpareThreads() == 0);
}

TEST_CASE("the lowest chore's exception waits for Finish") {
  SetThreadCount(3);
  Chores chores;
  chores.Start(50, [](Index i) {
    if (i % 10 == 7) throw Error("chore {}", i);
  });
  CHECK_THROWS_WITH(chores.Finish(), "chore 7");
}

TEST_CASE("no chore outlives its owner") {
  SetThreadCount(3);
  std::atomic<int> begun = 0;
  std::atomic<int> ended = 0;
  {
    Chores chores;
    chores.Start(100'000, [&](Index) {
      ++begun;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      ++ended;
    });
    while (begun == 0) std::this_thread::yield();
  }
  CHECK(ended == begun);
  CHECK(ended < 100'000);
}

}  // namespace
}  // namespace pt
