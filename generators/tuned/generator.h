// The generator of tuned kernels.
#pragma once

#include <Halide.h>

#include "generators/gpu/lowering.h"
#include "schedules/schedule.h"

namespace pooltune::internal {

// A module that defines the pooltune_kernel_function `symbol`. The schedule must be legal, and not General.
Halide::Module generate_kernel(const KernelSpec &spec, const Schedule &schedule, const std::string &symbol);
// The same for a GPU.
gpu::LoweredKernel generate_gpu_kernel(const KernelSpec &spec, const Schedule &schedule, const std::string &symbol);

}  // namespace pooltune::internal
