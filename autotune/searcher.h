// Runs searches on this machine, logging and reporting each trial. `tune` and a pack's `measure` share it.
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
    Searcher(const Conditions &conditions, TrialLog &log, std::optional<double> timeout)
        : conditions_(conditions), log_(log), timeout_(timeout) {}

    // The log gives `options` its earlier trials. If Interrupted is thrown, `verdict` has the best that is known.
    void search(const KernelTask &task, Candidates &candidates, SearchOptions options, Progress &progress,
                Verdict &verdict);
    // For the end of a run.
    void warn_of_wrong_results() const;

private:
    void record(const KernelTask &task, Trial trial, Progress &progress);

    const Conditions &conditions_;
    TrialLog &log_;
    std::optional<double> timeout_;
    size_t wrong_ = 0;
};

}  // namespace pooltune::internal
