// Before AVX-512 a masked store can cost ten plain ones, and a masked load of narrow values goes lane by lane.
#pragma once

#include "generators/tuned/kernel_io.h"

namespace pooltune::internal {

// A pass over lowered code. A constant mask gives way to two overlapping plain accesses. Most other masks turn out to
// be full, so those accesses test first whether a plain one would do.
Halide::Internal::Stmt avoid_masks(const Halide::Internal::Stmt &body, const KernelIo &io);

}  // namespace pooltune::internal
