// Shares a kernel's units out among threads.
#pragma once

#include "pooltune/pooltune.h"
#include "runtime/kernel.h"
#include "runtime/thread_pool.h"

namespace pooltune::internal {

// The workspace, at any alignment, in which each of `workers` threads gets `scratch_bytes` to itself.
size_t workspace_for(int workers, size_t scratch_bytes, size_t shared_bytes = 0);

// Runs all of `kernel` on up to `workers` threads: those of the call's parallel_for if it has one, else the pool's.
void dispatch(const Kernel &kernel, Tensors tensors, int workers, std::byte *workspace, const pooltune_call &call,
              ThreadPool &pool);

}  // namespace pooltune::internal
