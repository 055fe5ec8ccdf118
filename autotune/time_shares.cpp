#include "autotune/time_shares.h"

#include <algorithm>

namespace pooltune::internal {
namespace {

constexpr double scouting_part = 1.0 / 3;
constexpr double least_headroom = 0.05;    // The floor is only a measurement, and some kernels beat it.
constexpr double unknown_headroom = 0.25;  // For a winner that was timed with no floor.

struct Turn {
    size_t index;
    Claim claim;

    double weight() const { return claim.gain.value_or(1); }
};

// Returns the turns that could use more time.
std::vector<Turn> run_round(std::vector<Turn> turns, double deadline, const std::function<double()> &clock,
                            const Spend &spend) {
    // Those that will reach their own budgets go first, since what a search leaves unused goes to those after it.
    std::stable_sort(turns.begin(), turns.end(), [](const Turn &a, const Turn &b) {
        return a.claim.room / a.weight() < b.claim.room / b.weight();
    });
    std::vector<double> weight_left(turns.size() + 1);
    for (size_t i = turns.size(); i-- > 0;) weight_left[i] = weight_left[i + 1] + turns[i].weight();

    std::vector<Turn> open;
    double overrun = 0, searches = 0;
    for (size_t i = 0; i < turns.size(); i++) {
        const Turn &turn = turns[i];
        const double start = clock();
        // Starting a worker is no part of a search's budget, and takes long on a GPU. So each share is cut by how far
        // the searches so far ran over theirs.
        const double fair = (deadline - start) * turn.weight() / weight_left[i] - overrun / std::max(searches, 1.0);
        if (fair <= 0 && turn.claim.gain) continue;
        const double share = std::clamp(fair, 0.0, turn.claim.room);
        if (const std::optional<Claim> rest = spend(turn.index, share)) open.push_back({turn.index, *rest});
        overrun += std::max(clock() - start - share, 0.0);
        searches++;
    }
    return open;
}

}  // namespace

double expected_gain(const Winner &winner, size_t uses) {
    const double headroom = winner.floor_seconds > 0 ? 1 - winner.floor_seconds / winner.seconds : unknown_headroom;
    constexpr double shortest = 1e-9;  // A weight of 0 could not be divided by.
    return static_cast<double>(uses) * std::max(winner.seconds, shortest) * std::max(headroom, least_headroom);
}

void share_time(const std::vector<Claim> &claims, double deadline, const std::function<double()> &clock,
                const Spend &spend, const std::function<void(size_t)> &round_begins) {
    std::vector<Turn> fresh, continued;
    double wanted = 0;
    for (size_t i = 0; i < claims.size(); i++) {
        (claims[i].gain ? continued : fresh).push_back({i, claims[i]});
        wanted += claims[i].room;
    }
    const double start = clock();
    const bool contested = claims.size() > 1 && start + wanted > deadline;
    round_begins(fresh.size());
    const std::vector<Turn> open =
        run_round(fresh, contested ? start + scouting_part * (deadline - start) : deadline, clock, spend);
    continued.insert(continued.end(), open.begin(), open.end());
    round_begins(continued.size());
    run_round(continued, deadline, clock, spend);
}

}  // namespace pooltune::internal
