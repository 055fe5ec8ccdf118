#include "autotune/conditions.h"

#include <fstream>

#include "autotune/build_info.h"
#include "autotune/table.h"
#include "autotune/worker_client.h"
#include "runtime/thread_pool.h"

namespace pooltune::internal {
namespace {

std::string cpu_model() {
    std::ifstream info("/proc/cpuinfo");
    std::string maker;  // Arm's cores have numbers instead of names.
    for (std::string line; std::getline(info, line);) {
        const size_t colon = line.find(": ");
        if (colon == std::string::npos) continue;
        std::string value = printable(line.substr(colon + 2));
        if (line.starts_with("model name")) return value;
        if (line.starts_with("CPU implementer")) maker = value;
        if (line.starts_with("CPU part")) return concat("Arm implementer ", maker, " part ", value);
    }
    return "unknown";
}

}  // namespace

Conditions::Conditions(const Config &config, const CommandOptions &options)
    : threads_(options.threads.value_or(config.threads)),
      cold_cpu_(config.cold_cache),
      cold_gpu_(config.cold_gpu_cache) {
    if (threads_ == 0) threads_ = available_threads();
}

TargetDevice Conditions::find_device(Target target) const {
    if (!is_gpu(target)) {
        return {cpu_model(), runs(host_target(), target) ? "" : concat("this CPU cannot run ", name(target))};
    }
    const auto lacking = [&](const std::exception &cause) {
        return TargetDevice{"", concat("this machine cannot run ", name(target), " (", cause.what(), ")")};
    };
    try {
        const WorkerSetup tiny{.request = {.shape = {1, 1, 1}, .global = true}, .target = target};
        return {printable(WorkerClient(tiny, std::nullopt).device())};
    } catch (const WorkerRefused &refusal) {
        return lacking(refusal);
    } catch (const ChildFailed &failure) {
        return lacking(failure);
    }
}

const TargetDevice &Conditions::device(Target target) const {
    if (!devices_.contains(target)) devices_.emplace(target, find_device(target));
    return devices_.at(target);
}

WorkerSetup Conditions::setup(const KernelTask &task) const {
    const Target target = task.spec.target;
    return {task.workload.request, task.spec.pass, target, threads(target), cache(target)};
}

TrialKey Conditions::key(const KernelTask &task, const std::string &device) const {
    return {.problem = task.problem(),
            .outer = task.spec.view.outer,
            .pass = std::string(name(task.spec.pass)),
            .target = std::string(name(task.spec.target)),
            .search = task.workload.search,
            .device = device,
            .threads = threads(task.spec.target),
            .cache = std::string(name(cache(task.spec.target))),
            .generator = generator_version,
            .halide = halide_version};
}

std::string Conditions::describe() const {
    std::vector<std::string> parts;
    if (devices_.empty() || !is_gpu(devices_.begin()->first)) {
        parts.push_back(
            concat(cpu_model(), ", ", format_count(threads_, "thread"), ", ", name(cache(host_target())), " cache"));
    }
    for (const auto &[target, device] : devices_) {
        if (!is_gpu(target)) continue;
        if (device.name.empty()) {
            parts.push_back(concat("no ", name(target), " device"));
        } else {
            parts.push_back(
                concat(name(target), " on ", device.name, ", ",
                       is_stand_in(device.name) ? "which gives no times" : concat(name(cache(target)), " cache")));
        }
    }
    return join(parts, "; ");
}

}  // namespace pooltune::internal
