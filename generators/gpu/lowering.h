// From a pipeline of one GPU kernel to its device code, and to the host function that says how to launch it.
#pragma once

#include <Halide.h>

#include <string>
#include <vector>

namespace pooltune::internal::gpu {

struct LoweredKernel {
    Halide::Module host;  // Defines a pooltune_gpu_function, which holds `code` and calls nothing.
    std::string code;     // PTX or OpenCL C.
    Halide::Internal::Stmt statement;
};

// The pipeline's inputs are the tensors "source" and "saved", and 32-bit integers. `scalars` names those in the order
// that they have in the function's parameters, after the offsets.
LoweredKernel lower(Halide::Pipeline pipeline, const Halide::Target &target, const std::vector<std::string> &scalars,
                    const std::string &symbol);

}  // namespace pooltune::internal::gpu
