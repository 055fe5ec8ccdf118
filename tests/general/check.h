// What the tests of the general kernels share.
#pragma once

#include <memory>
#include <vector>

#include "runtime/kernel.h"

namespace pooltune::internal {

std::unique_ptr<Kernel> general_kernel(const Request &request, Pass pass, Target target = host_target());

// Requests with no geometry: each operator in each of its types, with each rule for ties and each kind of p.
std::vector<Request> every_kind();
Request of_kind(Request layer, const Request &kind);

// Runs `units` with scratch that holds garbage and ends at a guard page.
void run_units(const Kernel &kernel, const Tensors &tensors, Range units);

// Runs all units likewise: in one call, or else one at a time from the end of each phase.
void run_kernel(const Kernel &kernel, Tensors tensors, bool backwards = false);

// Verifies a pass on every target that this CPU runs. Units must give the same bits in any order and on any threads.
void expect_right(const Request &request, Pass pass, uint64_t seed = 1);
// The same on just two samples, which have the request's own batch size.
void expect_right_briefly(const Request &request, Pass pass, uint64_t seed = 1);

}  // namespace pooltune::internal
