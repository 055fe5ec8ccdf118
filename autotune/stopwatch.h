// Timing that notices when another process has disturbed it.
#pragma once

#include <map>

#include "autotune/lab.h"

namespace pooltune::internal {

class Stopwatch {
public:
    explicit Stopwatch(Lab &lab) : lab_(lab) {}

    // As Lab::time(), but a disturbed timing is taken once more, and the calmer of the two counts.
    std::vector<Reading> time(const std::vector<Schedule> &schedules, Effort effort);
    size_t repeats() const { return repeats_; }
    // How long one schedule's part of one round took in the quickest timing. 0 before the first.
    double turn_seconds() const { return turn_seconds_; }

private:
    double disturbance(const std::vector<Schedule> &schedules, const std::vector<Reading> &readings) const;

    Lab &lab_;
    std::vector<double> spreads_;        // The widest of each timing, sorted.
    std::map<Schedule, double> latest_;  // Each schedule's time.
    size_t repeats_ = 0;
    double turn_seconds_ = 0;
};

}  // namespace pooltune::internal
