#include "measure/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace pooltune::internal {
namespace {

// Each context's helpers spin for 200 us after a call. Until they sleep, they hold the cores that the next one needs.
constexpr double pause_seconds = 250e-6;
// Wakes this call's own helpers and leaves the caches as its own calls do.
constexpr double warm_up_seconds = 400e-6;
// Shorter than a scheduler tick, so that most batches are undisturbed even on a busy machine.
constexpr double batch_seconds = 600e-6;

double time_batch(const TimedCall &call, const SecondsClock &now) {
    for (const double paused = now(); now() - paused < pause_seconds;) {
    }
    const double woken = now();
    double start = 0;
    double warm_ups = 0;
    do {
        call.run();
        warm_ups++;
        start = now();
    } while (start - woken < warm_up_seconds);
    // Counted in advance, since reading the clock takes as long as a tiny call.
    const int64_t count = std::max<int64_t>(std::llround(warm_ups * batch_seconds / (start - woken)), 1);
    for (int64_t i = 0; i < count; i++) call.run();
    const double seconds = (now() - start) / static_cast<double>(count);
    if (call.rest) call.rest();
    return seconds;
}

}  // namespace

double steady_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::vector<RoundSummary> time_interleaved(std::span<const TimedCall> calls, const TimingEffort &effort,
                                           const SecondsClock &now) {
    if (calls.empty()) return {};
    std::vector<std::vector<double>> seconds(calls.size());
    const double start = now();
    for (int round = 0; round < std::max(effort.min_rounds, 1) || now() - start < effort.seconds; round++) {
        for (size_t turn = 0; turn < calls.size(); turn++) {
            // Odd rounds run backwards, so that no call always follows the same one.
            const size_t i = round % 2 == 0 ? turn : calls.size() - 1 - turn;
            seconds[i].push_back(time_batch(calls[i], now));
        }
    }
    std::vector<RoundSummary> summaries(calls.size());
    std::ranges::transform(seconds, summaries.begin(), summarise_rounds);
    return summaries;
}

}  // namespace pooltune::internal
