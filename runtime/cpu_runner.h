// Runs CPU kernels on as many threads as pay, with the scratch memory that they need.
#pragma once

#include "runtime/kernel.h"
#include "runtime/regions.h"

namespace pooltune::internal {

struct Context;

class CpuRunner {
public:
    // For kernels with up to this many units and this much scratch. `work` is in bytes moved.
    CpuRunner(Context &context, int64_t units, size_t scratch_bytes, double work, size_t shared_bytes = 0);

    size_t workspace_bytes() const { return workspace_bytes_; }
    // Checks where the tensors lie first.
    void run(const Kernel &kernel, const CallTensors &tensors, const pooltune_call &call) const;
    std::string describe(const Kernel &kernel) const;

private:
    Context &context_;
    int workers_;
    size_t workspace_bytes_;
};

}  // namespace pooltune::internal
