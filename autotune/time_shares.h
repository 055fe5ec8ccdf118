// Shares one time limit among many searches. It meets them and the clock only through functions.
#pragma once

#include <functional>
#include <optional>

#include "autotune/trial.h"

namespace pooltune::internal {

// The seconds that one run of the model could still save on a kernel that it uses this many times.
double expected_gain(const Winner &winner, size_t uses);

struct Claim {
    double room;                   // What is left of the search's own budget.
    std::optional<double> gain{};  // Unknown until it has a winner.
};

// Continues the search with this index for this many seconds. Returns its new claim, or nothing if it has ended.
using Spend = std::function<std::optional<Claim>(size_t index, double seconds)>;

// A first winner is worth more than a better one, so searches with none go first, in even shares, however little time
// there is. If not every budget fits, they take only a part of the time, and the rest goes by expected gain.
// `round_begins` is told how many searches each of the two rounds has.
void share_time(const std::vector<Claim> &claims, double deadline, const std::function<double()> &clock,
                const Spend &spend, const std::function<void(size_t)> &round_begins);

}  // namespace pooltune::internal
