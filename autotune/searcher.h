// Runs searches on this machine, logging and reporting each trial.
#pragma once

#include "autotune/conditions.h"
#include "autotune/process_lab.h"
#include "autotune/progress.h"
#include "autotune/tune_report.h"

namespace pooltune::internal {

// For a kernel that cannot be timed: its earlier winner if its pins still allow that, or else the default.
Verdict untimed_verdict(const KernelTask &task, const std::optional<Schedule> &old_winner);

class Searcher {
public:
    // `full_budget` is what a search gets unless a time limit cuts it.
    Searcher(const Conditions &conditions, TrialLog &log, const CommandOptions &options, double full_budget)
        : conditions_(conditions), log_(log), command_(options), full_budget_(full_budget) {}

    // The log gives `options` its earlier trials. If Interrupted is thrown, `verdict` has the best that is known.
    void search(const KernelTask &task, Candidates &candidates, SearchOptions options, Progress &progress,
                Verdict &verdict);

private:
    void record(const KernelTask &task, Trial trial, Progress &progress);
    void complete(Winner &winner, const Search &search, WorkerClient &worker, Progress &progress) const;

    const Conditions &conditions_;
    TrialLog &log_;
    const CommandOptions &command_;
    double full_budget_;
};

}  // namespace pooltune::internal
