// How kernels are timed in one run: the config's settings under the options', on this machine.
#pragma once

#include "autotune/commands.h"
#include "autotune/kernel_task.h"
#include "autotune/trial_log.h"
#include "measure/protocol.h"

namespace pooltune::internal {

// What runs one target's kernels on this machine.
struct TargetDevice {
    std::string name;       // The CPU's model name, or the driver's name for a GPU. Empty if there is no GPU.
    std::string lacking{};  // If set, why the target cannot run here.
};

class Conditions {
public:
    Conditions(const Config &config, const CommandOptions &options);

    // The first call for a GPU target starts a worker to ask. So does key().
    const TargetDevice &device(Target target) const;
    // With `auto` resolved. Threads make no difference to a GPU, so it has 1.
    int threads(Target target) const { return is_gpu(target) ? 1 : threads_; }
    Cache cache(Target target) const { return (is_gpu(target) ? cold_gpu_ : cold_cpu_) ? Cache::Cold : Cache::Warm; }

    WorkerSetup setup(const KernelTask &task) const;
    TrialKey key(const KernelTask &task) const { return key(task, device(task.spec.target).name); }
    TrialKey key(const KernelTask &task, const std::string &device) const;
    // For people: the devices that have been asked for.
    std::string describe() const;

private:
    TargetDevice find_device(Target target) const;

    int threads_;
    bool cold_cpu_, cold_gpu_;
    mutable std::map<Target, TargetDevice> devices_;
};

}  // namespace pooltune::internal
