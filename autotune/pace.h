// How long a search's batches take, learnt as it goes. A batch's schedules compile side by side, and are then measured
// one by one.
#pragma once

#include <cstddef>

namespace pooltune::internal {

class Pace {
public:
    // Guesses, which soon count for little: the seconds for each estimated one, and for each trial.
    Pace(double compiling, double measuring)
        : compiled_(compiling * estimated_), measured_(measuring * measurements_) {}

    // `longest` is the largest estimated_compile_seconds() in a batch.
    double seconds(double longest, size_t trials) const {
        return longest * compiled_ / estimated_ + static_cast<double>(trials) * measured_ / measurements_;
    }

    void add_compile(double longest, double seconds) {
        estimated_ += longest;
        compiled_ += seconds;
    }

    void add_measurement(double seconds) {
        measurements_++;
        measured_ += seconds;
    }

private:
    double estimated_ = 0.1, compiled_;
    double measurements_ = 0.2, measured_;
};

}  // namespace pooltune::internal
