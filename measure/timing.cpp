#include "measure/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace pooltune::internal {
namespace {

// Each context's helpers spin for 200 us after a call. Until they sleep, they hold the cores that the next one needs.
constexpr double pause_seconds = 250e-6;
// Gives this call's own helpers time to arrive, and leaves the caches as its own calls do.
constexpr double warm_up_seconds = 300e-6;
// Shorter than a scheduler tick, so that most batches are undisturbed even on a busy machine.
constexpr double batch_seconds = 600e-6;
// One call this long is warm-up enough.
constexpr double long_call_seconds = 2e-3;

// Returns how many calls fill a batch. They are counted in advance, since reading the clock takes as long as a tiny
// one.
int64_t warm_up(const TimedCall &call, const SecondsClock &now) {
    const double asleep = now();
    call.run();  // This one pays for waking threads.
    const double awake = now();
    if (awake - asleep > long_call_seconds) return 1;
    double calls = 0;
    double elapsed = 0;
    while (elapsed < warm_up_seconds) {
        call.run();
        calls++;
        elapsed = now() - awake;
    }
    return std::max<int64_t>(std::llround(calls * batch_seconds / elapsed), 1);
}

double time_batch(const TimedCall &call, const SecondsClock &now) {
    for (const double paused = now(); now() - paused < pause_seconds;) {
    }
    const int64_t calls = warm_up(call, now);
    const double start = now();
    for (int64_t i = 0; i < calls; i++) call.run();
    const double seconds = (now() - start) / static_cast<double>(calls);
    if (call.rest) call.rest();
    return seconds;
}

}  // namespace

double steady_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::vector<RoundSummary> time_interleaved(std::span<const TimedCall> calls, const TimingEffort &effort,
                                           const SecondsClock &now) {
    return time_rounds(
        calls.size(), [&](size_t i) { return time_batch(calls[i], now); }, effort, now);
}

std::vector<RoundSummary> time_rounds(size_t count, const std::function<double(size_t)> &time_batch,
                                      const TimingEffort &effort, const SecondsClock &now) {
    if (count == 0) return {};
    std::vector<std::vector<double>> seconds(count);
    const double start = now();
    for (int round = 0; round < std::max(effort.min_rounds, 1) || now() - start < effort.seconds; round++) {
        for (size_t turn = 0; turn < count; turn++) {
            // Odd rounds run backwards, so that no call always follows the same one.
            const size_t i = round % 2 == 0 ? turn : count - 1 - turn;
            seconds[i].push_back(time_batch(i));
        }
    }
    std::vector<RoundSummary> summaries(count);
    std::ranges::transform(seconds, summaries.begin(), summarise_rounds);
    return summaries;
}

size_t fastest_call(std::span<const TimedCall> calls) {
    if (calls.size() == 1) return 0;
    const std::vector<RoundSummary> times = time_interleaved(calls, {.min_rounds = 3, .seconds = 0.05});
    return std::ranges::min_element(times, {}, &RoundSummary::median) - times.begin();
}

}  // namespace pooltune::internal
