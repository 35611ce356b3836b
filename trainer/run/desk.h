#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "trainer/compute/cpu/cpu_device.h"
#include "trainer/run/engine.h"

namespace pt {

// What one thread needs to take whole batches through an engine's network and store, beside other threads.
struct Desk {
  explicit Desk(Engine& engine) : executor(engine.network(), engine.fitted(), *device, engine.options()) {}

  std::unique_ptr<Device> device = MakeCpuDevice();
  Executor executor;
  Workspace workspace;
};

// A desk for each thread that asks. The thread that makes them goes on using the engine's memory.
class Desks {
 public:
  struct Own {
    Executor& executor;
    Workspace& workspace;
  };

  explicit Desks(Engine& engine) : engine_(engine) {}

  Own Take() {
    if (std::this_thread::get_id() == maker_) return {engine_.executor(), engine_.workspace()};
    const std::lock_guard lock(mutex_);
    Desk& desk = desks_.try_emplace(std::this_thread::get_id(), engine_).first->second;
    return {desk.executor, desk.workspace};
  }

 private:
  Engine& engine_;
  std::thread::id maker_ = std::this_thread::get_id();
  std::mutex mutex_;
  std::map<std::thread::id, Desk> desks_;
};

}  // namespace pt
