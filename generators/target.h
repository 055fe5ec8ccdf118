// The Halide target for each of ours.
#pragma once

#include <Halide.h>

#include "problem/target.h"

namespace pooltune::internal {

// Kernels are plain functions with no Halide runtime behind them: no checks, no allocation and no threads. Floats are
// strict, because Halide otherwise assumes that NaN and infinity never occur.
inline Halide::Target halide_target(Target target) {
    std::string features = target == Target::Arm64 ? "arm" : "x86";
    features += "-64-linux-no_runtime-no_asserts-no_bounds_query-strict_float";
    // The driver compiles PTX for later devices too.
    if (is_gpu(target))
        return Halide::Target(features + (target == Target::Cuda ? "-cuda-cuda_capability_80" : "-opencl"));
    if (has_avx2(target)) features += "-sse41-avx-avx2-fma-f16c";
    if (has_avx512(target)) features += "-avx512-avx512_skylake";
    return Halide::Target(features);
}

}  // namespace pooltune::internal
