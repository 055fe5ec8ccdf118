// Lp pooling is a sum between two powers. `p` has the values' float type, and a constant 1 or 2 makes these cheap.
#pragma once

#include <Halide.h>

namespace pooltune::internal {

// |x|^p
Halide::Expr lp_term(const Halide::Expr &x, const Halide::Expr &p);
// sum^(1/p)
Halide::Expr lp_root(const Halide::Expr &sum, const Halide::Expr &p);
// What a window with result `y` sends to one of its cells: dy * sign(x) * (|x| / y)^(p - 1), or 0 where y is 0.
// That holds even for an x that is not finite: tiles give a y of 0 to windows past the last, which may meet any cell.
// Splitting this into a factor for the window and one for the cell would overflow where y is small.
Halide::Expr lp_gradient(const Halide::Expr &x, const Halide::Expr &y, const Halide::Expr &dy, const Halide::Expr &p);

}  // namespace pooltune::internal
