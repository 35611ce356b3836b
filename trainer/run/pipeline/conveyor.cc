#include "trainer/run/pipeline/conveyor.h"

#include <algorithm>

#include "trainer/base/parallel.h"

namespace pt {
namespace {

// Null if the work succeeds.
std::exception_ptr TryWork(const Station& station, int worker, Ticket& ticket) {
  try {
    station.work(worker, ticket);
    return nullptr;
  } catch (const UserError&) {
    return std::current_exception();
  } catch (const std::exception& error) {
    return std::make_exception_ptr(StepFailure(ticket.step, error));
  }
}

}  // namespace

Conveyor::Conveyor(std::vector<Station> stations, int tickets, int reading_threads, int refill)
    : tickets_(tickets), refill_(refill), reading_threads_(reading_threads), usual_threads_(ThreadCount()) {
  for (Ticket& ticket : tickets_) {
    ticket.number = static_cast<int>(free_.size());
    free_.push_back(&ticket);
  }
  for (Station& station : stations) posts_.emplace_back().station = std::move(station);
  try {
    for (size_t place = 0; place < posts_.size(); ++place) {
      for (int worker = 0; worker < posts_[place].station.workers; ++worker)
        workers_.emplace_back(&Conveyor::Work, this, place, worker);
    }
  } catch (const std::system_error&) {
    Stop();
    throw;
  }
}

Conveyor::~Conveyor() { Stop(); }

void Conveyor::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  for (Post& post : posts_) post.arrived.notify_all();
  for (std::thread& worker : workers_) worker.join();
  SetThreadCount(usual_threads_);
}

Finished Conveyor::Start(Batch& batch, Index step, const UpdateStep& update) {
  if (!std::exchange(running_, true)) {
    SetThreadCount(reading_threads_, std::max(usual_threads_ - reading_threads_, 0));
    watch_.Lap();
  }
  std::unique_lock lock(mutex_);
  WaitForTickets(free_.empty() ? refill_ : 1, lock);
  Ticket& ticket = *free_.front();
  free_.pop_front();
  std::swap(ticket.batch, batch);
  ticket.step = step;
  ticket.update = update;
  Pass(ticket, 0);
  return std::exchange(finished_, {});
}

Finished Conveyor::Drain() {
  if (!running_) return {};
  std::unique_lock lock(mutex_);
  WaitForTickets(tickets_.size(), lock);
  running_ = false;
  SetThreadCount(usual_threads_);
  return std::exchange(finished_, {});
}

void Conveyor::WaitForTickets(size_t count, std::unique_lock<std::mutex>& lock) {
  reading_seconds_ += watch_.Lap();
  awaited_ = count;
  freed_.wait(lock, [&] { return failure_ || free_.size() >= count; });
  waiting_seconds_ += watch_.Lap();
  if (failure_) std::rethrow_exception(failure_);
}

void Conveyor::Work(size_t place, int worker) {
  Post& post = posts_[place];
  SetThreadCount(post.station.threads);
  while (Ticket* ticket = Take(post, worker)) {
    std::unique_lock guard =
        post.station.guard != nullptr ? std::unique_lock(*post.station.guard) : std::unique_lock<std::mutex>();
    const double queued = ticket->waiting.Lap();
    const std::exception_ptr failure = TryWork(post.station, worker, *ticket);
    const double busy = ticket->waiting.Lap();

    // Still under the guard, so that no station gets to fail from what this one left behind before this is recorded.
    const std::lock_guard lock(mutex_);
    post.queued_seconds += queued;
    post.busy_seconds += busy;
    if (!failure) {
      Pass(*ticket, place + 1);
    } else if (!std::exchange(stopping_, true)) {
      failure_ = failure;
      freed_.notify_one();
    }
  }
}

// Null once the conveyor stops.
Ticket* Conveyor::Take(Post& post, int worker) {
  const auto mine = [&](const Ticket* ticket) {
    return !post.station.own_tickets || ticket->number % post.station.workers == worker;
  };
  std::unique_lock lock(mutex_);
  post.arrived.wait(lock, [&] { return stopping_ || std::ranges::any_of(post.queue, mine); });
  if (stopping_) return nullptr;
  const auto found = std::ranges::find_if(post.queue, mine);
  Ticket* ticket = *found;
  post.queue.erase(found);
  return ticket;
}

void Conveyor::Pass(Ticket& ticket, size_t place) {
  if (place == posts_.size()) {
    finished_.Add(ticket.batch, ticket.loss);
    free_.push_back(&ticket);
    if (free_.size() == awaited_) freed_.notify_one();
    return;
  }
  Post& post = posts_[place];
  ticket.waiting.Lap();
  post.queue.push_back(&ticket);
  post.station.own_tickets ? post.arrived.notify_all() : post.arrived.notify_one();
}

std::string Conveyor::Load() const {
  const std::lock_guard lock(mutex_);
  const double seconds = reading_seconds_ + waiting_seconds_;
  if (seconds == 0) return {};
  std::string text = fmt::format("Sections: read busy={:.0f}%", 100 * reading_seconds_ / seconds);
  for (const Post& post : posts_) {
    text += fmt::format(", {} busy={:.0f}% queue={:.1f}", post.station.name,
                        100 * post.busy_seconds / (seconds * post.station.workers), post.queued_seconds / seconds);
  }
  return text;
}

}  // namespace pt
