// One kernel, built for one device of one OpenCL context.
#pragma once

#include <mutex>
#include <utility>

#include "runtime/gpu/code_cache.h"
#include "runtime/gpu/opencl_driver.h"

namespace pooltune::internal::opencl {

struct Program {
    // A program keeps its context alive, so no other can appear at that address.
    using Place = std::pair<Context, Device>;

    Program(const Place &place, const char *source, const char *entry);

    Owned<ProgramHandle> program;
    Owned<Kernel> kernel;
    // A kernel object holds its arguments, so one thread at a time may set them and enqueue it.
    mutable std::mutex arguments;
};

}  // namespace pooltune::internal::opencl
