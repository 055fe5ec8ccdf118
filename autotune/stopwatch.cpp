#include "autotune/stopwatch.h"

#include <algorithm>

namespace pooltune::internal {
namespace {

// A short disturbance scatters the rounds. The limit follows the usual scatter, so that a kernel or a machine that is
// always noisy does not have every timing taken twice.
constexpr double least_wild_spread = 0.25;
constexpr double wild_spread_over_usual = 3;
// A long one slows all rounds alike, which shows in a schedule that has been timed before.
constexpr double wild_slowdown = 0.5;

double widest_spread(const std::vector<Reading> &readings) {
    return std::ranges::max(readings, {}, &Reading::spread).spread;
}

}  // namespace

// Above 1 for a timing that was disturbed.
double Stopwatch::disturbance(const std::vector<Schedule> &schedules, const std::vector<Reading> &readings) const {
    const double usual = spreads_.empty() ? 0 : spreads_[spreads_.size() / 2];
    double worst = widest_spread(readings) / std::max(least_wild_spread, wild_spread_over_usual * usual);
    for (size_t i = 0; i < schedules.size(); i++) {
        const auto before = latest_.find(schedules[i]);
        if (before == latest_.end() || before->second <= 0) continue;
        worst = std::max(worst, (readings[i].seconds / before->second - 1) / wild_slowdown);
    }
    return worst;
}

std::vector<Reading> Stopwatch::time(const std::vector<Schedule> &schedules, Effort effort) {
    const double start = lab_.clock();
    std::vector<Reading> readings = lab_.time(schedules, effort);
    const double turn = (lab_.clock() - start) / static_cast<double>(effort.rounds * schedules.size());
    turn_seconds_ = spreads_.empty() ? turn : std::min(turn_seconds_, turn);
    if (const double first = disturbance(schedules, readings); first > 1) {
        repeats_++;
        std::vector<Reading> again = lab_.time(schedules, effort);
        if (disturbance(schedules, again) <= first) readings = std::move(again);
    }
    const double spread = widest_spread(readings);
    spreads_.insert(std::ranges::upper_bound(spreads_, spread), spread);
    for (size_t i = 0; i < schedules.size(); i++) latest_[schedules[i]] = readings[i].seconds;
    return readings;
}

}  // namespace pooltune::internal
