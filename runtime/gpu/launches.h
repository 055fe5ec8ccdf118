// GPU kernels as plain data, worked out when a plan is made. Running a pass is replaying its launches in order.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "problem/target.h"
#include "runtime/executor.h"

namespace pooltune::internal {

// A *role* is a tensor's place in CallTensors, or after those the workspace: POOLTUNE_GPU_SOURCE and so on.
template <class Value>
using ByRole = std::array<Value, POOLTUNE_GPU_TENSORS>;
static_assert(std::tuple_size_v<CallTensors> == POOLTUNE_GPU_WORKSPACE);

struct GpuArgument {
    enum class Kind {
        Tensor,  // The device pointer of `role` plus `offset`, or its cl_mem.
        Scalar,  // The first `bytes` bytes of `value`.
        Local    // OpenCL only: `bytes` of local memory, which `value` repeats.
    };
    Kind kind = Kind::Scalar;
    int role = 0;
    int64_t offset = 0;  // In bytes. Always 0 for OpenCL, whose kernels take their offsets as scalars.
    size_t bytes = 0;
    int64_t value = 0;
};

// One cuLaunchKernel or clEnqueueNDRangeKernel. OpenCL's global size is grid times block.
struct GpuLaunch {
    size_t code = 0;  // Which of its kernel's.
    std::array<uint32_t, 3> grid{1, 1, 1}, block{1, 1, 1};
    uint32_t shared_bytes = 0;  // CUDA's dynamic shared memory.
    std::vector<GpuArgument> arguments;
};

// PTX or OpenCL C with one entry. Both strings end in a zero and last as long as the library that holds the kernel.
struct GpuCode {
    const char *marked, *entry;
    std::vector<int64_t> constants;

    std::string text() const;  // With each mark replaced by its constant.
    bool operator==(const GpuCode &) const = default;
};

struct GpuKernel {
    std::vector<GpuCode> codes;                  // One, but for unpooling.
    ByRole<size_t> alignment{1, 1, 1, 1, 1, 1};  // What each device pointer must be a multiple of, beyond its element.
    std::vector<GpuLaunch> launches;
    size_t workspace_bytes = 0;
    std::string description;

    size_t widest_alignment() const { return std::ranges::max(alignment); }
};

// What one of the code's tensors is in a launch.
struct Binding {
    int role = 0;
    int64_t offset = 0;     // In elements.
    int element_bytes = 0;  // 0 if the code has no such tensor.
};

// For a launch that starts at `input` in the tensors shaped as x, and at `output` in those shaped as y.
ByRole<Binding> bind_pass(const View &view, Pass pass, int64_t input, int64_t output);

// Asks `function` what to launch for these tensors and further parameters, and appends that to `kernel`. The first
// `constants` of the scalars are also those of its code.
void add_launch(GpuKernel &kernel, Target target, pooltune_gpu_function *function, const ByRole<Binding> &tensors,
                std::span<const int64_t> scalars, size_t constants = 0);

// What may run, best first. The last needs no alignment, unless the job requires a tuned kernel.
std::vector<GpuKernel> gpu_kernels(const PassToRun &job, Target target);
std::vector<GpuKernel> gpu_kernels(const ConversionToRun &job, Target target);

}  // namespace pooltune::internal
