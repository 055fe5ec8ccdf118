// Summarises timings. Another process can only make a round slower, and by any amount, so nothing here is a mean.
#pragma once

#include <vector>

namespace pooltune::internal {

struct RoundSummary {
    double median = 0;
    double spread = 0;  // The interquartile range over the median.
    int rounds = 0;
};

// All zero if there are no rounds.
RoundSummary summarise_rounds(std::vector<double> seconds);

}  // namespace pooltune::internal
