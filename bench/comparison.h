// Times one pass of one layer: the tuned kernel, the general kernel, oneDNN and the floor, on the same tensors.
#pragma once

#include <optional>
#include <string>

#include "measure/timing_tensors.h"

namespace pooltune::internal {

struct BenchSetup {
    std::string kernels{};  // A kernels.so, or nothing.
    int threads = 1;
    Target target = host_target();
    Cache cache = Cache::Warm;
    TimingEffort effort{};
};

// Seconds per call. A contender that cannot run the case has none.
struct Comparison {
    std::optional<double> tuned{}, general{}, onednn{}, floor{};
    std::string onednn_route{};
};

// Throws if the tuned kernel's or oneDNN's result differs from the general kernel's.
Comparison compare_contenders(const Request &request, Pass pass, const BenchSetup &setup);

}  // namespace pooltune::internal
