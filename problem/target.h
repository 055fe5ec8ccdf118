// The instruction sets that kernels are compiled for.
#pragma once

#include <array>

#include "problem/names.h"

namespace pooltune::internal {

// The x86-64 psABI levels with SSE2, AVX2 and AVX-512. A CPU that runs one also runs those before it.
// The GPU targets follow, and their order means nothing.
enum class Target { X86_64, X86_64_V3, X86_64_V4, Cuda, OpenCl };

constexpr std::array<std::string_view, 5> names(Target) {
    return {"x86-64", "x86-64-v3", "x86-64-v4", "cuda", "opencl"};
}

// Of CPUs.
inline constexpr std::array all_targets{Target::X86_64, Target::X86_64_V3, Target::X86_64_V4};
inline constexpr std::array gpu_targets{Target::Cuda, Target::OpenCl};

constexpr bool is_gpu(Target target) {
    return target == Target::Cuda || target == Target::OpenCl;
}

// How many 32-bit values a vector register holds.
constexpr int native_lanes(Target target) {
    return target == Target::X86_64_V4 ? 16 : target == Target::X86_64_V3 ? 8 : 4;
}

// The best target that this CPU and operating system can run.
Target host_target();

}  // namespace pooltune::internal
