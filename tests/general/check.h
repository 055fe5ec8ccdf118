// What the tests of the general kernels share.
#pragma once

#include <string>

#include "problem/request.h"

namespace pooltune::internal {

// Verifies every pass on every target that this CPU runs, and that 1 and 3 threads give the same bits.
void expect_right_everywhere(const Request &request, uint64_t seed = 1);

// The general kernel's own account of how it runs `pass`.
std::string general_form(const Request &request, Pass pass);

}  // namespace pooltune::internal
