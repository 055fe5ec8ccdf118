// What pooltune costs besides ordinary pooling on an idle machine.
#pragma once

#include "bench/comparison.h"

namespace pooltune::internal {

// Of the tuned kernel, or else the general one. A figure that does not apply is left out:
//
//   plan_us        to make and destroy a plan for all of the layer's passes
//   call_ns        one call, if the tensors are tiny
//   overhead_ns    how much longer that is than the bare kernel, if it is a built one
//   nan_ratio      the time with x or dy full of NaN, over the time with ordinary data
//   busy_ratio     on two CPUs of which another process holds one, the time with two threads over that with one
using Costs = std::map<std::string, double>;
constexpr std::array<const char *, 5> cost_names{"plan_us", "call_ns", "overhead_ns", "nan_ratio", "busy_ratio"};

Costs measure_costs(const Request &request, Pass pass, const BenchSetup &setup);

}  // namespace pooltune::internal
