// What a context's plans share, and keep alive.
#pragma once

#include "runtime/dispatch.h"
#include "runtime/gpu/opencl_program.h"
#include "runtime/registry.h"
#include "runtime/scratch_pool.h"
#include "runtime/thread_pool.h"

namespace pooltune::internal {

struct Context {
    Context(int threads, Target target)
        : threads(threads), target(target), scratch(workspace_for(threads, max_scratch_bytes)) {}

    const int threads;
    const Target target;
    Registry registry;
    ScratchPool scratch;
    ThreadPool pool;
    CodeCache<opencl::Program> opencl_programs;
};

}  // namespace pooltune::internal
