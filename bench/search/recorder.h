// Makes recordings of compiled stock, on one thread. Each step passes over the kernels that it has done before.
#pragma once

#include "autotune/files.h"
#include "autotune/kernel_task.h"

namespace pooltune::internal {

// Throws at a wrong schedule. Other work on the machine does not matter.
void verify_stock(const std::vector<KernelTask> &tasks, const fs::path &folder);
// For what has been verified, on a quiet machine. It starts no kernel after `time_limit`.
void time_stock(const std::vector<KernelTask> &tasks, const fs::path &folder, double time_limit);

}  // namespace pooltune::internal
