// The generator behind the list of general GPU kernels.
#pragma once

#include "generators/general/gpu_list.h"
#include "generators/gpu/lowering.h"

namespace pooltune::internal::general {

// The context's target has large buffers.
gpu::LoweredKernel make_gpu_kernel(const Halide::GeneratorContext &context, const GpuVariant &variant,
                                   const std::string &symbol);

}  // namespace pooltune::internal::general
