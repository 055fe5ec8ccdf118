// Times several things against each other. A *round* times one short batch of calls of each in turn, so that a
// drifting clock speed or a noisy neighbour hits them all alike.
#pragma once

#include <functional>
#include <span>

#include "measure/statistics.h"

namespace pooltune::internal {

struct TimedCall {
    std::function<void()> run;
    // Optional. Stops threads that would otherwise spin on into the next batch for longer than the runtime's do.
    std::function<void()> rest{};
};

struct TimingEffort {
    int min_rounds = 5;
    double seconds = 0;  // More rounds follow until this long has passed.
};

// In seconds, from any origin.
using SecondsClock = std::function<double()>;
double steady_seconds();

// Seconds per call, for each of `calls`.
std::vector<RoundSummary> time_interleaved(std::span<const TimedCall> calls, const TimingEffort &effort,
                                           const SecondsClock &now = steady_seconds);

// The same rounds, for `count` things of which `time_batch` times one and returns its seconds per call.
std::vector<RoundSummary> time_rounds(size_t count, const std::function<double(size_t)> &time_batch,
                                      const TimingEffort &effort, const SecondsClock &now = steady_seconds);

// The winner of a short trial.
size_t fastest_call(std::span<const TimedCall> calls);

}  // namespace pooltune::internal
