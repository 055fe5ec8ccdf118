// How long a search's batches take, learnt as it goes. A batch's schedules compile side by side, and are then measured
// one by one.
#pragma once

#include <cstddef>

namespace pooltune::internal {

class Pace {
public:
    explicit Pace(bool compiles) : compiled_(compiles ? 0.15 : 0) {}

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
    // Each ratio starts from a guess, which soon counts for little.
    double compiled_, estimated_ = 0.1;
    double measured_ = 0.01, measurements_ = 0.2;
};

}  // namespace pooltune::internal
