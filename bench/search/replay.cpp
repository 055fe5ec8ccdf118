#include "bench/search/replay.h"

#include <cmath>
#include <random>

#include "measure/timing.h"

namespace pooltune::internal {
namespace {

constexpr double normal_interquartile_range = 1.349;
// Beside the recorded scatter of rounds: an error that all rounds of one schedule in one timing share.
constexpr double timing_bias = 0.01;
constexpr double clock_read_seconds = 1e-6;

class ReplayLab final : public Lab {
public:
    ReplayLab(const Recording &recording, size_t cores, uint64_t seed)
        : recording_(recording), cores_(cores), random_(seed) {}

    void compile(const std::vector<Schedule> &schedules) override {
        std::vector<double> free_at(cores_, now_);
        const size_t before = compiled_.size();
        for (const Schedule &schedule : schedules) {
            if (schedule.algorithm == Algorithm::General || !compiled_.insert(schedule).second) continue;
            *std::ranges::min_element(free_at) += entry(schedule).compile_seconds;
        }
        const size_t links_in_turn = (compiled_.size() - before + cores_ - 1) / cores_;
        now_ = std::ranges::max(free_at) + static_cast<double>(links_in_turn) * recording_.link_seconds;
    }

    void verify(const Schedule &) override {
        now_ += recording_.verify_seconds + (trials == 0 ? recording_.reference_seconds : 0);
    }

    // Through the worker's own loop, so that it takes as long.
    std::vector<Reading> time(const std::vector<Schedule> &schedules, Effort effort) override {
        std::vector<double> in_this_round(schedules.size());
        std::vector<TimedCall> calls;
        calls.reserve(schedules.size());
        for (const Schedule &schedule : schedules) {
            const double usual = entry(schedule).seconds * noise(timing_bias);
            double &seconds = in_this_round[calls.size()];
            const auto draw = [&, usual] { seconds = usual * noise(recording_.spread / normal_interquartile_range); };
            draw();
            calls.push_back({.run = [&] { now_ += seconds; }, .rest = draw});
        }
        const std::vector<RoundSummary> times =
            time_interleaved(calls, {effort.rounds, effort.seconds}, [&] { return now_ += clock_read_seconds; });
        std::vector<Reading> readings(times.size());
        std::ranges::transform(times, readings.begin(),
                               [](const RoundSummary &t) { return reading_of(t.median, t.spread, t.rounds); });
        return readings;
    }

    void record(const Trial &) override { trials++; }
    double clock() override { return now_; }

    const Recording::Entry &entry(const Schedule &schedule) const { return recording_.entries.at(to_string(schedule)); }

    size_t trials = 0;

private:
    double noise(double deviation) { return std::exp(deviation * normal_(random_)); }

    const Recording &recording_;
    size_t cores_;
    std::mt19937_64 random_;
    std::normal_distribution<double> normal_;
    std::set<Schedule> compiled_;
    double now_ = 0;
};

}  // namespace

Replay replay(const Space &space, const Recording &recording, SearchOptions options, uint64_t seed) {
    std::set<Schedule> &recorded = options.only.emplace();
    for (const Schedule &schedule : space.all()) {
        if (recording.entries.contains(to_string(schedule))) recorded.insert(schedule);
    }
    if (!recorded.contains(space.default_schedule())) {
        throw std::runtime_error("the recording lacks the default schedule: make it again with scripts/bench-search");
    }
    ReplayLab lab(recording, options.batch, seed);
    const Schedule winner = Search(space, lab, options).run().value().schedule;
    const double best = recording.best().second.seconds;
    return {lab.entry(winner).seconds / best, lab.entry(space.default_schedule()).seconds / best, lab.trials,
            lab.clock()};
}

}  // namespace pooltune::internal
