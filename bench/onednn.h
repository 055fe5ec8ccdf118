// oneDNN as a peer. A build without it has no routes.
#pragma once

#include <string>
#include <vector>

#include "measure/timing_tensors.h"

namespace pooltune::internal {

// One way to get the pass's result in the problem's own layout, with its primitives and temporaries made in advance.
struct PeerRoute {
    std::string name;
    std::function<void(const Operands &)> run;
};

// Call it once, before the others. Returns the version, or nothing if this build has no oneDNN.
std::string start_onednn(int threads, Target target);

// Direct pooling, pooling between two reorders, and reduction. None if oneDNN lacks the problem's divisor.
// Backward routes hold oneDNN's own positions for the x of fill_timing_input().
std::vector<PeerRoute> onednn_routes(const Problem &problem, Pass pass);

// OpenMP's workers spin for milliseconds after a call, on cores that the next contender needs. This ends them; the
// next call starts new ones, which then spin between calls as they do by default.
void rest_onednn();

}  // namespace pooltune::internal
