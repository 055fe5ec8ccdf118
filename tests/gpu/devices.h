// The GPUs that tests run on: the stand-in for CUDA, and the machine's OpenCL device, which in CI is PoCL.
#pragma once

#include "measure/gpu/gpu.h"
#include "tests/cuda_standin/control.h"

namespace pooltune::internal {

// Call it before anything uses CUDA. From then on the stand-in is this process's driver.
inline standin::Control &stand_in() {
    return standin::control(POOLTUNE_CUDA_STANDIN);
}

inline std::unique_ptr<Gpu> open_test_gpu(Target target) {
    if (target == Target::Cuda) stand_in().reset();
    return open_gpu(target);
}

}  // namespace pooltune::internal
