#include "problem/target.h"

namespace pooltune::internal {

// Unlike Halide's own detection, these built-ins also ask whether the operating system saves the wide registers.
Target host_target() {
    __builtin_cpu_init();  // A caller's static initialiser may get here before the compiler's own does.
    const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
    const bool v4 = v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512vl");
    return v4 ? Target::X86_64_V4 : v3 ? Target::X86_64_V3 : Target::X86_64;
}

}  // namespace pooltune::internal
