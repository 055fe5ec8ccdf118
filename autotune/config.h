// A config file: what to tune, and how. docs/config.md describes the keys.
#pragma once

#include "autotune/quantities.h"
#include "autotune/workload.h"

namespace pooltune::internal {

constexpr size_t max_workloads = 3000;  // With lists of layouts and dtypes expanded.

struct Config {
    std::vector<Target> targets{host_target()};  // Sorted and distinct, with `host` resolved.
    int threads = 0;                             // 0 is `auto`.
    double budget_seconds = 5;                   // For each kernel.
    bool cold_cache = false, cold_gpu_cache = true;
    std::vector<Workload> workloads;  // In the file's order.
};

// Both throw BadInput, whose message starts with the file and the line. `host` is what that target means.
Config read_config(const std::string &path, Target host = host_target());
Config read_config(const Yaml &root, Target host = host_target());

}  // namespace pooltune::internal
