#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "trainer/run/stepper.h"
#include "trainer/run/stopwatch.h"

namespace pt {

// One step on its way. Only the worker that has it may touch it.
struct Ticket {
  // From 0, and fixed.
  int number = 0;
  Batch batch;
  Index step = 0;
  UpdateStep update;
  // The batch's mean, for some station to set.
  double loss = 0;
  Stopwatch waiting;
};

struct Station {
  std::string name;
  int workers = 1;
  // Each worker's team.
  int threads = 1;
  // Worker w takes only the tickets whose number is w modulo `workers`.
  bool own_tickets = false;
  // If set, it is held during the work. Waiting for it does not count as busy.
  std::mutex* guard = nullptr;
  std::function<void(int worker, Ticket&)> work;
};

// Takes steps through stations in order, each on its own threads. A fixed set of tickets goes round, which bounds the
// steps in flight. The first failure stops every station, and every later call throws it. One thread calls it.
class Conveyor {
 public:
  // While steps are in flight, the caller's team has `reading_threads`. Once it runs out of tickets, it sleeps until
  // `refill` are free, since waking it takes about as long as a small step.
  Conveyor(std::vector<Station> stations, int tickets, int reading_threads, int refill = 1);
  ~Conveyor();

  // Waits for a free ticket, and swaps the batch into it.
  Finished Start(Batch& batch, Index step, const UpdateStep& update);
  Finished Drain();
  bool running() const { return running_; }

  // For each station, the share of the time that its workers were busy and the mean length of its queue.
  std::string Load() const;

 private:
  struct Post {
    Station station;
    std::deque<Ticket*> queue;
    std::condition_variable arrived;
    double busy_seconds = 0;
    double queued_seconds = 0;
  };

  void Work(size_t place, int worker);
  Ticket* Take(Post& post, int worker);
  void Pass(Ticket& ticket, size_t place);
  void WaitForTickets(size_t count, std::unique_lock<std::mutex>& lock);
  void Stop();

  std::vector<Ticket> tickets_;
  std::vector<std::thread> workers_;

  // The caller's own.
  size_t refill_;
  int reading_threads_;
  int usual_threads_;
  bool running_ = false;
  Stopwatch watch_;
  double reading_seconds_ = 0;
  double waiting_seconds_ = 0;

  mutable std::mutex mutex_;
  std::deque<Post> posts_;
  std::deque<Ticket*> free_;
  size_t awaited_ = 0;
  std::condition_variable freed_;
  Finished finished_;
  bool stopping_ = false;
  std::exception_ptr failure_;
};

}  // namespace pt
