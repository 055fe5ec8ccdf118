// One step of a sliding window's kernel: each thread loads its source, pools it in registers, and stores a tile.
#pragma once

#include "generators/tuned/kernel_io.h"
#include "schedules/gpu/tiles.h"

namespace pooltune::internal::gpu {

using Point = std::array<Halide::Expr, axes>;

// The place of thing number `number` among `counts` of them, in memory order. The item has no upper bound.
Point unravel(Halide::Expr number, const Extents &counts);

// The source or result tensors, or else `shared`, which is indexed by element and by block.
struct Array {
    Extents extents;
    Point origin;  // Where a step's coordinates start.
    std::optional<Halide::Func> shared{};
};

// Origins are in terms of this.
inline Halide::Var block_number() {
    return Halide::Var("block");
}

struct Route {
    Array from, to;
    Point source_origin;  // Where the step's coordinates start in the source tensor, along the axes that it pools.
};

// Defines and schedules an update of the route's destination. If that is the result, the kernel has `blocks` blocks,
// and this returns their loop.
Halide::LoopLevel define_step(const KernelIo &io, const Step &step, const Route &route, const Halide::Expr &blocks);

}  // namespace pooltune::internal::gpu
