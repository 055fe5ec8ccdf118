// What the tests of the general kernels share.
#pragma once

#include <memory>

#include "runtime/kernel.h"

namespace pooltune::internal {

std::unique_ptr<Kernel> general_kernel(const Request &request, Pass pass, Target target = host_target());

// Runs `units` with scratch that holds garbage and ends at a guard page.
void run_units(const Kernel &kernel, const Tensors &tensors, Range units);

// Verifies a pass on every target that this CPU runs. Units must give the same bits in any order and on any threads.
void expect_right(const Request &request, Pass pass, uint64_t seed = 1);

}  // namespace pooltune::internal
