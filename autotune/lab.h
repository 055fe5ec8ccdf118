// All that a search knows of compilers, kernels and the clock.
#pragma once

#include <cmath>

#include "autotune/trial.h"

namespace pooltune::internal {

struct CandidateFault {
    Outcome outcome;
    std::string detail;
};

// At least `rounds` rounds, and more until `seconds` have passed.
struct Effort {
    int rounds;
    double seconds;
};

struct Reading {
    double seconds = 0;
    double error = 0;   // The standard error of `seconds`, relative to it.
    double spread = 0;  // The rounds' interquartile range, relative to it too.
};

// For normal noise, a median's standard error is 0.93 interquartile ranges over the root of the count.
inline Reading reading_of(double median, double spread, int rounds) {
    return {median, 0.93 * spread / std::sqrt(rounds), spread};
}

class Lab {
public:
    virtual ~Lab() = default;

    // Builds these side by side. One that cannot be built throws when it is next used.
    virtual void compile(const std::vector<Schedule> &schedules) = 0;
    // These two throw CandidateFault. Schedules that are timed together are interleaved.
    virtual void verify(const Schedule &schedule) = 0;
    virtual std::vector<Reading> time(const std::vector<Schedule> &schedules, Effort effort) = 0;

    virtual void record(const Trial &trial) = 0;
    virtual double clock() = 0;
};

}  // namespace pooltune::internal
