// The instruction sets that kernels are compiled for.
#pragma once

#include <array>

#include "problem/names.h"

namespace pooltune::internal {

// Armv8.0 with Neon; the x86-64 psABI levels with SSE2, AVX2 and AVX-512; and GPUs. Within one architecture, later is
// better. Ask runs() what a machine can execute, since the order across architectures says nothing of that.
enum class Target { Arm64, X86_64, X86_64_V3, X86_64_V4, Cuda, OpenCl };

constexpr std::array<std::string_view, 6> names(Target) {
    return {"arm64", "x86-64", "x86-64-v3", "x86-64-v4", "cuda", "opencl"};
}

// The tiers of the architecture that this code is compiled for, from its baseline up.
#if defined(__x86_64__)
inline constexpr std::array all_targets{Target::X86_64, Target::X86_64_V3, Target::X86_64_V4};
#elif defined(__aarch64__)
inline constexpr std::array all_targets{Target::Arm64};
#else
#error "pooltune runs on x86-64 and arm64"
#endif
inline constexpr std::array gpu_targets{Target::Cuda, Target::OpenCl};

constexpr bool is_gpu(Target target) {
    return target == Target::Cuda || target == Target::OpenCl;
}

constexpr bool is_x86(Target target) {
    return target != Target::Arm64 && !is_gpu(target);
}

// With FMA and F16C.
constexpr bool has_avx2(Target target) {
    return target == Target::X86_64_V3 || target == Target::X86_64_V4;
}

constexpr bool has_avx512(Target target) {
    return target == Target::X86_64_V4;
}

// Whether a machine whose best target is `best` can execute code that was built for `built`.
constexpr bool runs(Target best, Target built) {
    return is_x86(best) && is_x86(built) ? built <= best : built == best;
}

// How many 32-bit values a vector register holds.
constexpr int native_lanes(Target target) {
    return has_avx512(target) ? 16 : has_avx2(target) ? 8 : 4;
}

constexpr int vector_registers(Target target) {
    return has_avx512(target) || target == Target::Arm64 ? 32 : 16;
}

// The best target that this CPU and operating system can run.
Target host_target();

}  // namespace pooltune::internal
