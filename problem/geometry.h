// From a request's shape and window to the windows along each axis.
#pragma once

#include "problem/problem.h"

namespace pooltune::internal {

// Throws InvalidProblem.
Windows resolve_windows(const Request &request);

}  // namespace pooltune::internal
