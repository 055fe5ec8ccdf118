// One step of a sliding window's kernel: each thread loads its source, pools it in registers, and stores a tile.
#pragma once

#include "generators/gpu/arithmetic.h"
#include "generators/gpu/thread_tile.h"

namespace pooltune::internal::gpu {

Arithmetic arithmetic_of(const KernelIo &io);

// Defines and schedules an update of the route's destination. If that is the result, the kernel has `blocks` blocks,
// and this returns their loop.
Halide::LoopLevel define_step(const KernelIo &io, const Step &step, const Route &route, const Halide::Expr &blocks);

}  // namespace pooltune::internal::gpu
