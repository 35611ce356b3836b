#pragma once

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

}  // namespace pt
