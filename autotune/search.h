// The search for one kernel's fastest schedule. It meets compilers, kernels and the clock only through a Lab.
#pragma once

#include <optional>
#include <set>

#include "autotune/trial.h"
#include "schedules/space.h"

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
    double error = 0;  // The standard error of `seconds`, relative to it.
};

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

struct SearchOptions {
    double budget = 0;                         // In seconds, counting what `earlier` trials cost.
    size_t batch = 1;                          // How many schedules compile at once.
    std::vector<Trial> earlier{};              // From runs of this same search, oldest first.
    std::optional<Schedule> seed{};            // An old winner, to try right after the default.
    std::optional<std::set<Schedule>> only{};  // If set, the part of the space that may be tried.
};

class Search {
public:
    Search(const Space &space, Lab &lab, const SearchOptions &options);

    // Empty if no schedule works, or if only the general kernel does although others were tried.
    std::optional<Winner> run();
    // For when run() was cut short. Empty until the default and the seed have been tried.
    std::optional<Schedule> best_so_far() const;
    bool is_wrong(const Schedule &schedule) const;
    bool works(const Schedule &schedule) const;

private:
    bool allows(const Schedule &schedule) const;
    bool has_working_code() const;
    bool needs_rescue() const;
    std::vector<Schedule> ranking() const;
    std::vector<Schedule> next_batch(size_t size) const;
    void try_batch(const std::vector<Schedule> &batch);
    void time_beside_leader(Trial &trial);
    void measure(Trial &trial);
    bool drop_if_faulty(const Schedule &suspect);
    std::optional<Winner> decide();

    const Space &space_;
    std::set<Schedule> allowed_;
    Lab &lab_;
    double budget_, spent_ = 0;
    size_t batch_;
    std::vector<Schedule> essential_;  // Tried whatever the budget.
    std::map<Schedule, Trial> trials_;
};

}  // namespace pooltune::internal
