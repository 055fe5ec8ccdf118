// From a pipeline of one GPU kernel to its device code, and to the host function that says how to launch it.
#pragma once

#include <Halide.h>

#include <string>
#include <vector>

#include "generators/gpu/choices.h"
#include "problem/kernel_abi.h"

namespace pooltune::internal::gpu {

struct LoweredKernel {
    Halide::Module host;  // Defines a pooltune_gpu_function, which holds `code` and calls nothing.
    std::string code;     // PTX or OpenCL C.
    Halide::Internal::Stmt statement;
};

// What a pipeline calls its input tensors, by their roles.
inline constexpr std::array<std::string_view, POOLTUNE_GPU_TENSORS> tensor_names{"source",    "",          "saved",
                                                                                 "forward_x", "forward_y", "workspace"};

// The pipeline's other inputs are integers. `scalars` names those in the order that they have in the function's
// parameters, after the offsets.
LoweredKernel lower(Halide::Pipeline pipeline, const Halide::Target &target, const std::vector<std::string> &scalars,
                    const std::string &symbol, const Choices &choices = {});

}  // namespace pooltune::internal::gpu
