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

// A desk for each thread that asks.
class Desks {
 public:
  explicit Desks(Engine& engine) : engine_(engine) {}

  Desk& Own() {
    const std::lock_guard lock(mutex_);
    return desks_.try_emplace(std::this_thread::get_id(), engine_).first->second;
  }

 private:
  Engine& engine_;
  std::mutex mutex_;
  std::map<std::thread::id, Desk> desks_;
};

}  // namespace pt
