// Runs the real search on a recording, with a made-up clock.
#pragma once

#include "autotune/search.h"
#include "bench/search/recording.h"

namespace pooltune::internal {

struct Replay {
    double gap = 1, default_gap = 1;  // The winner's and the default's recorded times, over the best.
    size_t trials = 0;
    double seconds = 0;
};

// `options.batch` is the number of cores, and `seed` fixes the noise. The search is kept to what was recorded. Throws
// if that lacks the default.
Replay replay(const Space &space, const Recording &recording, SearchOptions options, uint64_t seed);

}  // namespace pooltune::internal
