// The CPU kernels that read or write a caller's indices. Each lowers Tensors::bad_index to an element that it refuses.
#pragma once

#include "runtime/kernel.h"
#include "runtime/regions.h"

namespace pooltune::internal {

constexpr int64_t no_bad_index = INT64_MAX;

// Neither `view` nor `problem` is empty.
std::unique_ptr<Kernel> make_unpool_kernel(const View &view, Pass pass, Target target);
std::unique_ptr<Kernel> make_conversion_kernel(const Problem &problem, Conversion conversion, Target target);

// Throws the Failure for an element that one of those kernels refused.
[[noreturn]] void refuse_index(const CallTensors &tensors, int64_t element);

}  // namespace pooltune::internal
