// How kernels are timed in one run: the config's settings under the options', on this machine.
#pragma once

#include "autotune/commands.h"
#include "autotune/kernel_task.h"
#include "autotune/trial_log.h"
#include "measure/protocol.h"

namespace pooltune::internal {

struct Conditions {
    std::string device;  // The CPU's model name.
    int threads;         // With `auto` resolved.
    Cache cache;

    Conditions(const Config &config, const CommandOptions &options);

    WorkerSetup setup(const KernelTask &task) const;
    TrialKey key(const KernelTask &task) const;
    // For people.
    std::string describe() const;
};

}  // namespace pooltune::internal
