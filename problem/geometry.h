// From a request's shape and window to the windows along each axis.
#pragma once

#include "problem/problem.h"

namespace pooltune::internal {

// The most cells in any of `outputs` adaptive windows over `length` cells.
int64_t longest_adaptive_window(int64_t length, int64_t outputs);

// Throws InvalidProblem.
Windows resolve_windows(const Request &request);

}  // namespace pooltune::internal
