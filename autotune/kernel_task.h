// The kernels that a config asks for: one for each workload, pass and target.
#pragma once

#include "autotune/config.h"

namespace pooltune::internal {

struct KernelTask {
    Workload workload;
    KernelSpec spec;

    KernelTask(const Workload &workload, Pass pass, Target target)
        : workload(workload), spec{make_view(workload.problem, pass), pass, target} {}

    // Throws BadInput, with the pin's line, if the workload's `search` is impossible for this kernel.
    Space space() const;
    // The signature, and any examples.
    std::string problem() const;
    // All that the runtime tells kernels apart by, and any examples. Tasks with one identity can share one kernel.
    std::string identity() const;
    std::string identity_at_any_batch() const;
    // What the pass has to read and write. Like its time, this is the geometric mean over any examples.
    int64_t bytes_moved() const;
    // For people.
    std::string label() const;
};

struct ChosenKernel {
    KernelTask task;
    Schedule schedule;
};

// In the config's order, with all pins checked. Empty tensors need no kernel, so they have no task.
std::vector<KernelTask> kernel_tasks(const Config &config);

// The order of tuned.yaml and of built kernels, which must not depend on the order of a config.
std::vector<ChosenKernel> sorted(std::vector<ChosenKernel> kernels);

// Whether a workload's name matches a shell-style pattern.
bool matches(const Workload &workload, const std::string &pattern);
// Throws BadInput if no workload does.
void require_match(const Config &config, const std::string &pattern);

}  // namespace pooltune::internal
