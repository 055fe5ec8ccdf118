// What pooltune-gpu-check was asked to run on, and how much.
#pragma once

#include "autotune/pack.h"
#include "measure/gpu/gpu.h"

namespace pooltune::internal {

struct CheckSettings {
    Gpu *gpu = nullptr;
    const pooltune::Context *context = nullptr;  // Shared, so that OpenCL builds each kernel once.
    int64_t max_elements = INT64_MAX;            // Layers with a larger input are skipped.
    int64_t random_layers = 200;
};

inline CheckSettings check_settings;

// One kernel of a pack, and its candidates' files.
struct PackedKernel {
    KernelTask task;
    std::vector<fs::path> libraries;
};

// Adds a test of each.
void register_packed_kernels(const std::vector<PackedKernel> &kernels);

// Prints the host's time for one call beside that of a bare cuLaunchKernel: for a general kernel, and for the smallest
// of `packed`.
void report_overhead(Gpu &gpu, const std::vector<PackedKernel> &packed);

}  // namespace pooltune::internal
