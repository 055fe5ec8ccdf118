// The search for one kernel's fastest schedule. It meets compilers, kernels and the clock only through a Lab.
#pragma once

#include <optional>
#include <set>

#include "autotune/forecast.h"
#include "autotune/pace.h"
#include "autotune/stopwatch.h"

namespace pooltune::internal {

struct SearchOptions {
    double budget = 0;                     // In seconds, counting what `earlier` trials cost.
    size_t batch = 1;                      // How many schedules compile at once.
    std::vector<Trial> earlier{};          // From runs of this same search, oldest first.
    std::optional<Schedule> old_winner{};  // To try right after the default.
    std::vector<Schedule> similar{};       // Other problems' winners. The first that is in the space is tried early.
    std::optional<int64_t> seed{};         // If set, every fourth candidate is drawn from all of the space.
    std::optional<std::set<Schedule>> only{};  // If set, the part of the space that may be tried.
    size_t most_trials = SIZE_MAX;
    bool compiles = true;  // False if every schedule is built already.
};

class Search {
public:
    Search(const Space &space, Lab &lab, const SearchOptions &options);

    // Empty if no schedule works, or if only the general kernel does although others were tried.
    std::optional<Winner> run();
    // For when run() was cut short. Empty until the default and the old winner have been tried.
    std::optional<Schedule> best_so_far() const;
    bool is_wrong(const Schedule &schedule) const;
    bool works(const Schedule &schedule) const;
    bool has_tried_all() const;
    size_t repeated_timings() const { return stopwatch_.repeats(); }

private:
    bool allows(const Schedule &schedule) const;
    bool has_working_code() const;
    bool needs_rescue() const;
    std::vector<Schedule> ranking() const;
    double longest_compile(const std::vector<Schedule> &batch) const;
    std::vector<Schedule> next_batch(double seconds);
    bool try_batch(const std::vector<Schedule> &batch);
    void time_beside_leader(Trial &trial);
    void measure(Trial &trial);
    bool drop_if_faulty(const Schedule &suspect);
    double seconds_to_decide() const;
    std::optional<Winner> decide();

    const Space &space_;
    std::set<Schedule> allowed_;
    Lab &lab_;
    Stopwatch stopwatch_;
    double budget_, spent_ = 0;
    size_t batch_, most_trials_;
    std::vector<Schedule> essential_;  // Tried whatever the budget.
    std::vector<Schedule> similar_, shuffled_;
    Forecast forecast_;
    Pace pace_;
    std::map<Schedule, Trial> trials_;
};

}  // namespace pooltune::internal
