// Winners of earlier runs, and of this one so far, as places for other searches to start.
#pragma once

#include "autotune/kernel_task.h"

namespace pooltune::internal {

// Tells apart the entries of a tuned.yaml.
std::string entry_key(const KernelTask &task);

class KnownWinners {
public:
    explicit KnownWinners(const std::vector<ChosenKernel> &kernels = {});

    void add(const KernelTask &task, const Schedule &schedule);
    // The task's own, or else that of its problem under another name, or else at another batch size.
    std::optional<Schedule> find(const KernelTask &task) const;
    // Those of the same operator, type, layout, window, pass and target, nearest in size first. They may be illegal
    // for `task`.
    std::vector<Schedule> similar(const KernelTask &task) const;

private:
    std::map<std::string, Schedule> by_key_;
    std::map<std::string, std::vector<std::pair<View, Schedule>>> by_kind_;
};

}  // namespace pooltune::internal
