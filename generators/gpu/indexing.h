// From thread numbers to places in tensors, for geometry that is either constant or known only at run time.
#pragma once

#include <Halide.h>

namespace pooltune::internal::gpu {

// Divides numbers from 0 to 2^31 - 1. GPUs have no instruction for that, so a divisor that is not a constant comes with
// the reciprocal that the host worked out for it.
struct Divider {
    Halide::Expr value, multiplier{}, shift{};

    Halide::Expr quotient(const Halide::Expr &number) const;
    Halide::Expr remainder(const Halide::Expr &number) const;
};

// index < count, for numbers that are not negative, in a form that Halide does not rework loops and bounds around.
Halide::Expr below(const Halide::Expr &index, const Halide::Expr &count);

// The element at `lane` of a tensor's aligned vector number `vector`, which has to exist. Only four aligned 32-bit
// lanes become a 128-bit access.
Halide::Expr element(const Halide::Expr &vector, int width, const Halide::Expr &lane);

// The same within a row of `vectors`. A tensor with two dimensions has its rows along the second, and may be larger
// than 32-bit indices span.
Halide::Expr read(const Halide::ImageParam &tensor, const Halide::Expr &row, const Halide::Expr &vectors,
                  const Halide::Expr &vector, int width = 1, const Halide::Expr &lane = 0);

// Declares that a tensor, or each of a result's, is accessed in vectors. The launch record passes this on.
void align(Halide::OutputImageParam tensor, int width);
void align(const Halide::Func &result, int width);

// Schedules the update of `func` that stores through a domain whose first dimension is a vector's lanes, and whose
// next `unrolled` dimensions are unrolled. `thread` is the dimension that numbers threads. No two threads store to the
// same place.
Halide::Stage store_from_threads(Halide::Func func, const Halide::RDom &domain, int width, int unrolled, int thread);

}  // namespace pooltune::internal::gpu
