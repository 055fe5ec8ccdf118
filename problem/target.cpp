#include "problem/target.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace pooltune::internal {

#if defined(__x86_64__)

namespace {

// Clang's __builtin_cpu_supports does not know this one.
bool has_f16c() {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}

// Unlike Halide's own detection, these built-ins also ask whether the operating system saves the wide registers.
Target detect_target() {
    __builtin_cpu_init();  // A caller's static initialiser may get here before the compiler's own does.
    const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2") && has_f16c();
    const bool v4 = v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512vl");
    return v4 ? Target::X86_64_V4 : v3 ? Target::X86_64_V3 : Target::X86_64;
}

}  // namespace

Target host_target() {
    static const Target target = detect_target();  // In a virtual machine, cpuid traps.
    return target;
}

#else

Target host_target() {
    return Target::Arm64;
}

#endif

}  // namespace pooltune::internal
