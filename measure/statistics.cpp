#include "measure/statistics.h"

#include <algorithm>
#include <cmath>

namespace pooltune::internal {
namespace {

double quantile(const std::vector<double> &sorted, double fraction) {
    const double rank = fraction * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<size_t>(rank);
    return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], rank - std::floor(rank));
}

}  // namespace

RoundSummary summarise_rounds(std::vector<double> seconds) {
    if (seconds.empty()) return {};
    std::ranges::sort(seconds);
    const double median = quantile(seconds, 0.5);
    const double range = quantile(seconds, 0.75) - quantile(seconds, 0.25);
    return {.median = median, .spread = median > 0 ? range / median : 0, .rounds = static_cast<int>(seconds.size())};
}

}  // namespace pooltune::internal
