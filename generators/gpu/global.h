// Global pooling. Tuned kernels give these forms constants, and general kernels their parameters.
#pragma once

#include "generators/gpu/arithmetic.h"
#include "generators/gpu/indexing.h"

namespace pooltune::internal::gpu {

// An item is `cells` rows of `columns` vectors. A vector holds `channels` channels or, if there is only one, `run`
// cells; `cells` then counts such runs.
struct GlobalPooling {
    Halide::ImageParam source, saved, x, y;
    Halide::Func result;
    Arithmetic arithmetic;
    Divider cells, columns;
    std::function<Halide::Expr(const Halide::Expr &vector)> divisor;  // See Arithmetic::finish().
    int channels = 1, run = 1;
    int threads = 0;  // In a block.
    int unroll = 1;   // Vectors that a thread takes at a time.

    // If set, forward passes read their windows through this, so those need not be global. Widths are then 1.
    struct Tap {
        Halide::Expr value, is_real;  // One that is not real repeats one that is.
    };
    std::function<Tap(const Halide::Expr &vector, const Halide::Expr &cell)> tap{};

    int width() const { return channels * run; }
};

// 2^size_bits threads share each result. They are 2^spacing_bits apart in their block.
struct Team {
    Halide::Expr size_bits, spacing_bits;
    bool shuffles = false;  // For CUDA and constant bits: those that share a warp join there first.
};

// Each defines and schedules an update of the result. Here y has `vectors` vectors. Besides the forward passes, it
// computes backward_from_xy where a team has to find the first winner, or count them, before it writes dx.
void reduce(const GlobalPooling &pooling, const Team &team, const Halide::Expr &vectors);
// The other backward passes, whose dx has `vectors` vectors.
void broadcast(const GlobalPooling &pooling, const Halide::Expr &vectors);

}  // namespace pooltune::internal::gpu
