// The ways in which the general kernels can compute a pass. choose.cpp picks one.
#pragma once

#include "runtime/kernel.h"

namespace pooltune::internal::general {

// Any pass. For max backward, a window may have at most max_plain_terms taps.
std::unique_ptr<Kernel> make_gather(const View &view, Pass pass, Target target);

// Any pass. Null unless a sweep suits the windows along the width.
std::unique_ptr<Kernel> make_sweep(const View &view, Pass pass, Target target);

// Any max backward.
std::unique_ptr<Kernel> make_scatter(const View &view);

// The rest need view.is_global().
// Forward, where inner is 1 and the length is from row_lanes to row_lanes * max_plain_terms.
std::unique_ptr<Kernel> make_row_reduction(const View &view, Pass pass, Target target);

// Forward, where the length is at least 64, or 16 if inner is above 1.
std::unique_ptr<Kernel> make_tree_reduction(const View &view, Pass pass, Target target);

// Average backward.
std::unique_ptr<Kernel> make_broadcast(const View &view, Target target);

}  // namespace pooltune::internal::general
