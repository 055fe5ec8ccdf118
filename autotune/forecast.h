// What a search's trials so far say of the schedules that it has not tried: a Gaussian process over the logarithm of
// their times, which starts from the cost estimate. docs/search.md has its figures.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "autotune/trial.h"
#include "schedules/space.h"

namespace pooltune::internal {

class Forecast {
public:
    Forecast(const Space &space, const std::set<Schedule> &allowed);

    // Takes in all trials, new and old.
    void learn(const std::map<Schedule, Trial> &trials);
    // For a schedule that is about to be tried. Others like it lose some promise, so that a batch spreads out.
    void expect(const Schedule &schedule);
    // The one with the largest expected gain over the best, for what it costs. Empty if none is left at a finite cost.
    std::optional<Schedule> most_promising(const std::function<double(double compile_seconds)> &cost) const;

private:
    struct Point {
        Schedule schedule;
        std::vector<double> places{};  // Of each knob's value among its family's, from 0 to 1. NaN if it has no other.
        double estimate = 0;           // On the model's scale, from the default's.
        double compile_seconds = 0;
        double prior = 0, mean = 0, variance = 0;
        std::vector<double> shares{};  // Its row of the Cholesky factor of the covariance, over `observed_`.
        bool taken = false;
    };

    void place_knobs();
    double covariance(const Point &a, const Point &b) const;

    std::vector<Point> points_;
    std::map<Schedule, size_t> indices_;
    std::vector<size_t> observed_;
    double to_beat_ = 0;
};

// The default and the most promising others, for when all are chosen before any is timed. Each has code.
std::vector<Schedule> shortlist(const Space &space, size_t count);

}  // namespace pooltune::internal
