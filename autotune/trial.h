// What a search learns: one Trial for each schedule that it tries, and one Winner at its end.
#pragma once

#include "schedules/schedule.h"

namespace pooltune::internal {

enum class Outcome { Ok, Wrong, Crashed, TimedOut, NotBuilt };

constexpr std::array<std::string_view, 5> names(Outcome) {
    return {"ok", "wrong", "crashed", "timed_out", "not_built"};
}

struct Trial {
    Schedule schedule;
    Outcome outcome = Outcome::Ok;
    std::string detail{};  // Why it failed.
    double seconds = 0;    // For one call, as measured.
    // The score of the leader that it was timed beside, times the ratio of their times. Unlike `seconds`, scores can be
    // compared even if the machine's speed has drifted between trials.
    double score = 0;
    double cost = 0;  // The seconds of the budget that it used.
};

// Its times are for one call, and were taken together. Those of schedules that failed are 0.
struct Winner {
    Schedule schedule;
    double seconds = 0, default_seconds = 0, general_seconds = 0;
    double budget = 0;
    double floor_seconds = 0;  // Timed apart from the others, and only under a time limit.
};

}  // namespace pooltune::internal
