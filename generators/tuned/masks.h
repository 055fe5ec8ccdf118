// Where sizes vary, masks are known only at run time, and most turn out to be full. Before AVX-512 a masked store can
// cost ten plain ones, and a masked load of positions is a branch for each lane.
#pragma once

#include "generators/tuned/kernel_io.h"

namespace pooltune::internal {

// A pass over lowered code. Such accesses test first whether a plain one would do.
Halide::Internal::Stmt avoid_masks(const Halide::Internal::Stmt &body, const KernelIo &io);

}  // namespace pooltune::internal
