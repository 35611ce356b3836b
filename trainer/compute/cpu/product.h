#pragma once

#include "trainer/compute/device.h"

namespace pt {

// Device::Product by oneDNN, on the calling thread's team.
void CpuProduct(const Operand& a, const Operand& b, Matrix out, bool add);

bool CpuHasBf16();

}  // namespace pt
