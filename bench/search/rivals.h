// Tuned kernels against what Halide's autoschedulers make of the direct algorithm, on one thread.
#pragma once

#include <string>

#include "autotune/files.h"

namespace pooltune::internal {

// For one in `every` of the kernels, compiles and verifies the rivals that `folder` lacks. One that fails is reported,
// and is not tried again.
void compile_rivals(const std::string &config, const fs::path &folder, size_t every);
// Prints a table of the kernels that have any. It needs a quiet machine.
void time_rivals(const std::string &config, const fs::path &folder, const std::string &kernels);

}  // namespace pooltune::internal
