// What things cost in the estimate, in units of about one simple vector instruction.
#pragma once

namespace pooltune::internal {

struct Weights {
    // Each of a vector.
    double load = 1, store = 1.5, masked_load = 1.5, masked_store = 12, pack = 3, scratch = 1.5, spill = 1;
    double max = 1.5, argmax = 3.5, add = 1.5, test = 3;
    double shift = 3, phase = 1, shuffle = 4;  // Of lanes: by a few places; at a stride, in the usual pattern; any.
    double blocks = 1.05;                      // A factor on joins that are chained.
    double moving_mask = 6;                    // A border that is found at run time, along the lanes.
    // Each of a tile or a loop.
    double tile = 8, loop = 2, clamp = 2, stage = 20, code = 1.0 / 4000;
    double scatter = 5, scatter_wait = 2, target = 8;
    double chain = 6, tree = 1, tree_wait = 4;

    // Memory, for each element in a small and a large tensor, and factors on that.
    double small = 0.5, large = 0.7;
    double jump_small = 7, jump_large = 60, stream = 0.01, conflict = 0.5, burst = 1.4, rival = 1.6;
    double unfetched = 1.03, unfetched_backward = 1.08, prefetch = 1, near_prefetch = 0.5;
};

}  // namespace pooltune::internal
