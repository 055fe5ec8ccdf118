// GPU kernels as plain data, worked out when a plan is made. Running a pass is replaying its launches in order.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "problem/kernel_abi.h"
#include "problem/target.h"
#include "problem/view.h"

namespace pooltune::internal {

// Forward reads x and writes y; backward reads dy and writes dx.
enum class TensorRole { Source = POOLTUNE_GPU_SOURCE, Result = POOLTUNE_GPU_RESULT, Saved = POOLTUNE_GPU_SAVED };

struct GpuArgument {
    enum class Kind {
        Tensor,  // The device pointer of `role` plus `offset`, or its cl_mem.
        Scalar,  // The first `bytes` bytes of `value`.
        Local    // OpenCL only: `bytes` of local memory, which `value` repeats.
    };
    Kind kind = Kind::Scalar;
    TensorRole role = TensorRole::Source;
    int64_t offset = 0;  // In bytes. Always 0 for OpenCL, whose kernels take their offsets as scalars.
    size_t bytes = 0;
    int64_t value = 0;
};

// One cuLaunchKernel or clEnqueueNDRangeKernel. OpenCL's global size is grid times block.
struct GpuLaunch {
    std::array<uint32_t, 3> grid{1, 1, 1}, block{1, 1, 1};
    uint32_t shared_bytes = 0;  // CUDA's dynamic shared memory.
    std::vector<GpuArgument> arguments;
};

struct GpuKernel {
    // PTX or OpenCL C with one entry. Both strings end in a zero and last as long as the library that holds the kernel.
    const char *code = nullptr, *entry = nullptr;
    // What each device pointer must be a multiple of, by TensorRole. For a general kernel, it is the element's size.
    std::array<size_t, POOLTUNE_GPU_TENSORS> alignment{1, 1, 1};
    std::vector<GpuLaunch> launches;  // One, unless 32-bit indices cannot span the tensors.
    std::string description;
};

// Where a launch starts in each tensor, in elements and by TensorRole.
using TensorOffsets = std::array<int64_t, POOLTUNE_GPU_TENSORS>;
// `input` is an offset in x or dx, and `output` one in y or dy.
TensorOffsets offsets_of(Pass pass, int64_t input, int64_t output);

// Asks `function` what to launch for these offsets and further parameters, and appends that to `kernel`.
void add_launch(GpuKernel &kernel, const View &view, Target target, pooltune_gpu_function *function,
                const TensorOffsets &offsets, std::span<const int64_t> scalars);

// For both of these, `view` is not empty, `pass` is a kernel_pass(), and `target` is a GPU's.
// `built` is for the same target and signature, and has a function. See PassToRun for `most_elements`.
GpuKernel tuned_gpu_kernel(const View &view, Pass pass, Target target, const pooltune_kernel &built,
                           int64_t most_elements = POOLTUNE_GPU_MAX_ELEMENTS);
GpuKernel general_gpu_kernel(const View &view, Pass pass, Target target,
                             int64_t most_elements = POOLTUNE_GPU_MAX_ELEMENTS);

}  // namespace pooltune::internal
