// Runs one pass of one plan on one kind of device.
#pragma once

#include <memory>
#include <string>

#include "problem/kernel_abi.h"
#include "problem/view.h"
#include "runtime/regions.h"

namespace pooltune::internal {

struct Context;

class Executor {
public:
    virtual ~Executor() = default;

    virtual size_t workspace_bytes() const { return 0; }
    // Checks where the tensors lie, which only it can, and then runs. Many threads may call it at once.
    virtual void run(const CallTensors &tensors, const pooltune_call &call) const = 0;
    // The schedule in brackets, and how it runs.
    virtual std::string describe() const = 0;
};

struct PassToRun {
    const Problem &problem;
    const View &view;              // Not empty.
    Pass pass;                     // A kernel_pass().
    const pooltune_kernel *built;  // Has a function. Null means the general kernel.
    bool require_tuned;
    int64_t launch_elements = POOLTUNE_GPU_MAX_ELEMENTS;  // A GPU cuts larger tensors into several launches.
};

// A plan makes a conversion's executor when it first runs one. It may ask for no workspace.
struct ConversionToRun {
    const Problem &problem;  // Of max, and not empty. Indices count its own axes, which a view would fold.
    Conversion conversion;
    int64_t launch_elements = POOLTUNE_GPU_MAX_ELEMENTS;
};

// The context must outlive the executor.
std::unique_ptr<Executor> make_cpu_executor(Context &context, const ConversionToRun &job);
std::unique_ptr<Executor> make_cpu_executor(Context &context, const PassToRun &job);
std::unique_ptr<Executor> make_cuda_executor(const PassToRun &job);
std::unique_ptr<Executor> make_cuda_executor(const ConversionToRun &job);
std::unique_ptr<Executor> make_opencl_executor(Context &context, const PassToRun &job);
std::unique_ptr<Executor> make_opencl_executor(Context &context, const ConversionToRun &job);

}  // namespace pooltune::internal
