// Global pooling. Tuned kernels give these forms constants, and general kernels their parameters.
#pragma once

#include "generators/gpu/indexing.h"
#include "generators/reducer.h"

namespace pooltune::internal::gpu {

// An item is `cells` rows of `columns` vectors. A vector holds `channels` channels or, if there is only one, `run`
// cells; `cells` then counts such runs.
struct GlobalPooling {
    Halide::ImageParam source, saved;
    Halide::Func result;
    Op op;
    Pass pass;
    Divider cells, columns;
    Halide::Expr share;  // One over the divisor.
    int channels = 1, run = 1;
    int threads = 0;  // In a block.
    int unroll = 1;   // Vectors that a thread takes at a time.

    int width() const { return channels * run; }
};

// 2^size_bits threads share each result. They are 2^spacing_bits apart in their block.
struct Team {
    Halide::Expr size_bits, spacing_bits;
    bool shuffles = false;  // For CUDA and constant bits: those that share a warp join there first.
};

// Each defines and schedules an update of the result, which has `vectors` vectors.
void reduce(const GlobalPooling &pooling, const Team &team, const Halide::Expr &vectors);
// The first is `first_cell` rows into its item.
void broadcast(const GlobalPooling &pooling, const Halide::Expr &vectors, const Halide::Expr &first_cell);

}  // namespace pooltune::internal::gpu
