// How each type of element is stored, widened for arithmetic, and rounded back. Every form goes through these.
#pragma once

#include <Halide.h>

#include "problem/request.h"

namespace pooltune::internal {

// As buffers are declared. The 16-bit floats are kept as their bits, so that no back end needs to know them.
Halide::Type stored_type(DataType dtype);
// What max compares in, and what floats do all of their arithmetic in.
Halide::Type working_type(DataType dtype);
// For integers, the narrowest type that holds any sum of `taps` differences from the zero point, with room to round.
Halide::Type sum_type(DataType dtype, int64_t taps);

// A stored value in its working type. It is exact.
Halide::Expr widen(DataType dtype, const Halide::Expr &stored);
// The reverse, for a value that came from widen() or is a NaN of all ones, as max's results are.
Halide::Expr narrow_exactly(DataType dtype, const Halide::Expr &value);
// Arithmetic on a CPU makes a NaN with no payload, or passes on that of an operand.
enum class Nans { Any, AsWidened };
// A float is rounded to the nearest stored value, half to even. A whole number is saturated.
Halide::Expr narrow(DataType dtype, const Halide::Expr &value, Nans nans = Nans::Any);

// The nearest Int(32) to a float of magnitude under 2^22, half to even. Halide::round calls libm on baseline x86-64.
Halide::Expr nearest_whole(const Halide::Expr &value);

// An integer `sum` over a Float(64) `divisor`, rounded half to even, in the type of `sum`. It is exact wherever the
// result can be stored, and at least saturates elsewhere.
Halide::Expr rounded_quotient(const Halide::Expr &sum, const Halide::Expr &divisor);
// The same for a constant, in integers where it can be. `taps` is as for sum_type().
Halide::Expr rounded_quotient(const Halide::Expr &sum, double divisor, int64_t taps);
// The same from the Float(32) reciprocal of a whole divisor under 2048, for a quotient under 2^21. Such an average lies
// further from any tie that it misses than even a product of three reciprocals errs.
Halide::Expr rounded_product(const Halide::Expr &sum, const Halide::Expr &share);

// Halide::is_nan, which is also false for integers, and takes no time however deep `value` is.
Halide::Expr is_unordered(const Halide::Expr &value);

}  // namespace pooltune::internal
