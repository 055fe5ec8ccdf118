// The ways in which the general kernels can do some work. choose.cpp picks one. Each returns null if it lacks the
// kernels that it would need.
#pragma once

#include "runtime/general/work.h"

namespace pooltune::internal::general {

// The best of those below.
std::unique_ptr<Kernel> choose_form(const Work &work);

// Any work, but for Route with adaptive windows.
std::unique_ptr<Kernel> make_gather(const Work &work);

// Null unless a sweep suits the windows along the width.
std::unique_ptr<Kernel> make_sweep(const Work &work);

// Null unless it is Share, in planes whose windows do not overlap and divide alike.
std::unique_ptr<Kernel> make_repeat(const Work &work);

// Route.
std::unique_ptr<Kernel> make_scatter(const Work &work);

// A routine that takes one element at a time, on each of `elements`. It reads the source, and y as extras.
std::unique_ptr<Kernel> make_map(const Work &work, DataType to, int64_t elements);

// The rest need view.is_global().
// Forward, where inner is 1 and the length is at least row_lanes. Float sums may have row_lanes * max_plain_terms.
std::unique_ptr<Kernel> make_row_reduction(const Work &work);

// Forward, where the length is at least 64, or 16 if inner is above 1.
std::unique_ptr<Kernel> make_tree_reduction(const Work &work);

// Any gradient but Route.
std::unique_ptr<Kernel> make_broadcast(const Work &work);

}  // namespace pooltune::internal::general
