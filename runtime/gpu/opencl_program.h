// One kernel, built for one device of one OpenCL context.
#pragma once

#include <optional>
#include <utility>

#include "problem/kernel_abi.h"
#include "runtime/gpu/code_cache.h"
#include "runtime/gpu/opencl_driver.h"
#include "runtime/lender.h"

namespace pooltune::internal::opencl {

// A kernel object keeps its arguments, so it serves one call at a time, which sets only those that differ.
struct KernelObject {
    Owned<Kernel> handle;
    std::array<std::optional<int64_t>, POOLTUNE_GPU_MAX_ARGUMENTS + 1> held{};  // Scalars, and local memory's size.
};

class Program {
public:
    // A program keeps its context alive, so no other can appear at that address.
    using Place = std::pair<Context, Device>;

    Program(const Place &place, const char *source, const char *entry);

    Lender<KernelObject>::Loan borrow_kernel() const;

private:
    Owned<ProgramHandle> program_;
    std::string entry_;
    mutable Lender<KernelObject> kernels_;
};

}  // namespace pooltune::internal::opencl
