// What tuning came to for each kernel, and the table that closes a run.
#pragma once

#include "autotune/kernel_task.h"
#include "autotune/trial.h"

namespace pooltune::internal {

// Where a kernel's schedule comes from.
enum class Origin {
    None,        // Not reached, and no earlier run chose one. The kernel is left out.
    Searched,    // This run's search.
    Unchanged,   // An earlier run of the same search.
    Kept,        // An earlier tuned.yaml. This run did not time it.
    Partial,     // The best of a search that was interrupted.
    Untimed,     // The default, since this machine cannot time the kernel.
    Rehearsed,   // The default or the earlier winner, since the stand-in verifies but gives no times.
    Unmeasured,  // The default, since no search of a pack's candidates has finished.
    Failed       // The earlier winner or else the general kernel, since no candidate worked.
};

struct Verdict {
    Origin origin = Origin::None;
    Winner winner{};                         // It has times only if Searched or Unchanged.
    size_t wrong = 0, repeated_timings = 0;  // In this run: candidates with wrong results, and disturbed timings.
};

// `verdicts` has one entry for each task.
std::string closing_table(const std::vector<KernelTask> &tasks, const std::vector<Verdict> &verdicts);
// Such as "3 tuned, 2 unchanged".
std::string tally(const std::vector<Verdict> &verdicts);
// Throws if any is Failed.
void refuse_failures(const std::vector<Verdict> &verdicts);
// One kernel's result, without its name.
std::string summary(const Verdict &verdict);

}  // namespace pooltune::internal
