#include "autotune/conditions.h"

#include <fstream>

#include "autotune/build_info.h"
#include "autotune/table.h"
#include "runtime/thread_pool.h"

namespace pooltune::internal {
namespace {

std::string cpu_model() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);) {
        const size_t colon = line.find(": ");
        if (line.starts_with("model name") && colon != std::string::npos) return printable(line.substr(colon + 2));
    }
    return "unknown";
}

}  // namespace

Conditions::Conditions(const Config &config, const CommandOptions &options)
    : device(cpu_model()),
      threads(options.threads.value_or(config.threads)),
      cache(config.cold_cache ? Cache::Cold : Cache::Warm) {
    if (threads == 0) threads = available_threads();
}

WorkerSetup Conditions::setup(const KernelTask &task) const {
    return {task.workload.request, task.spec.pass, task.spec.target, threads, cache};
}

TrialKey Conditions::key(const KernelTask &task) const {
    return {.problem = signature(task.spec.view),
            .outer = task.spec.view.outer,
            .pass = std::string(name(task.spec.pass)),
            .target = std::string(name(task.spec.target)),
            .search = task.workload.search,
            .device = device,
            .threads = threads,
            .cache = std::string(name(cache)),
            .generator = generator_version,
            .halide = halide_version};
}

std::string Conditions::describe() const {
    return concat(device, ", ", format_count(threads, "thread"), ", ", name(cache), " cache");
}

}  // namespace pooltune::internal
