// What CPU and GPU forms both need to know of a view's windows.
#pragma once

#include <Halide.h>

#include <functional>

#include "problem/view.h"

namespace pooltune::internal {

// One over the taps that count along `axis` for an output, or a harmless number if there is no such output. The share
// of a full window goes through `usually`.
Halide::Expr axis_share(const View &view, int axis, const Halide::Expr &output,
                        const std::function<Halide::Expr(const Halide::Expr &)> &usually = std::identity());

// What a tap along `axis` counts in a position.
int64_t radix(const View &view, int axis);

}  // namespace pooltune::internal
