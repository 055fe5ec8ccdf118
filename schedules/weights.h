// What things cost in the estimate, in units of about one simple vector instruction.
#pragma once

#include "problem/target.h"

namespace pooltune::internal {

// These were fitted to timings of AVX2 kernels on a Zen 3.
struct Weights {
    // Each of a vector.
    double load = 0.3, store = 1.19, masked_load = 1.17, masked_store = 29, pack = 2.2, scratch = 1.44, spill = 0.939,
           evicted = 4;
    double max = 1.7, argmax = 2.6, add = 2.5, test = 1.5, power = 40, widen = 1.5;
    double shift = 2.4, phase = 0.78,
           shuffle = 2.8;      // Of lanes: by a few places; at a stride, in the usual pattern; any.
    double blocks = 1.02;      // A factor on joins that are chained.
    double many_tests = 1.5;   // A factor on tests whose positions do not fit in registers.
    double moving_mask = 2.8;  // A border that is found at run time, along the lanes.
    // Each of a tile or a loop.
    double tile = 6.3, loop = 0.911, clamp = 2.8, pointer = 2, stage = 16, code = 0.00019;
    double scatter = 6.8, scatter_wait = 1.17, target = 12;
    double in_place = 1.3;  // A factor on scatter's adds.
    double chain = 4.9, tree = 1, tree_wait = 4;

    // Memory, for each element in a small and a large tensor, and factors on that.
    double small = 0.36, large = 0.75;
    double jump_small = 8.6, jump_large = 40, stream = 0.01, conflict = 0.54, staged_conflict = 0.5, burst = 1.9,
           rival = 1.7;
    double stream_huge = 2.6, unfetched_huge = 1.23, unfetched_rows = 1.3, short_prefetch = 1.2;
    double unfetched = 1, unfetched_backward = 1, prefetch = 2.2, near_prefetch = 0.83;
};

// AVX-512 has mask registers and one-instruction shuffles, but an unaligned load always spans two cache lines. Its
// figures come from instruction counts, and from timings of prefetches on a Sapphire Rapids.
constexpr Weights weights_for(Target target) {
    Weights weights;
    if (target != Target::X86_64_V4) return weights;
    weights.load = 1.5;
    weights.masked_load = 0.3;
    weights.masked_store = 2;
    weights.shift = weights.phase = weights.shuffle = weights.pack = weights.moving_mask = 1.5;
    weights.unfetched = 1.1;
    weights.unfetched_backward = 1.5;
    weights.prefetch = 1;
    return weights;
}

}  // namespace pooltune::internal
