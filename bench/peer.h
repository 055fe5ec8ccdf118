// A *peer* is another library that pools. A *route* is one way to have it run a case.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/job.h"

namespace pooltune::internal {

// It ends in the problem's own layout, and has whatever it can made in advance.
struct PeerRoute {
    std::string name;
    std::function<void(const Operands &)> run;  // May throw RouteRefused.
    // Seconds per call over one batch, after which none of its threads runs. Only once run() has succeeded.
    std::function<double()> time_batch{};
};

// The library turned down a layer that it has a way to state.
struct RouteRefused : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Peer {
    std::string name, version;
    // They last until the next call. Backward routes hold the peer's own positions for the x of fill_timing_input().
    std::function<std::vector<PeerRoute>(const Job &, TimingTensors &)> routes;
};

inline double time_one_batch(const TimedCall &call) {
    return time_interleaved({&call, 1}, {.min_rounds = 1}).front().median;
}

}  // namespace pooltune::internal
