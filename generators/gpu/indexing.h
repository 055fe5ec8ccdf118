// From thread numbers to places in tensors, for geometry that is either constant or known only at run time.
#pragma once

#include <Halide.h>

namespace pooltune::internal::gpu {

// Divides numbers from 0 to 2^31 - 1. GPUs have no instruction for that, so a divisor that is not a constant comes with
// the reciprocal that the host worked out for it.
struct Divider {
    Halide::Expr value, multiplier{}, shift{};
    Halide::Expr is_one{};  // If defined, a condition on the kernel's constants under which the divisor is 1.

    Halide::Expr quotient(const Halide::Expr &number) const;
    Halide::Expr remainder(const Halide::Expr &number) const;
    // How many multiples of the divisor lie in [0, distance). The usual rounding up could overflow.
    Halide::Expr steps_within(const Halide::Expr &distance) const;
};

// index < count, for numbers that are not negative, in a form that Halide does not rework loops and bounds around.
Halide::Expr below(const Halide::Expr &index, const Halide::Expr &count);

struct Span {
    Halide::Expr first, count;
};

// Window::taps_on(), for the window that starts at `start`. The count is not positive if it has no tap on those cells.
Span taps_on(const Halide::Expr &start, const Halide::Expr &kernel, const Divider &dilation, const Halide::Expr &begin,
             const Halide::Expr &end);

// A domain of loops that each thread runs for its own `counts` of rounds, with the stages that are computed in them.
// Halide's extents cannot depend on a thread, so these hold a mark that apply_loop_counts() turns into the extent.
Halide::RDom counted_loops(const std::vector<Halide::Expr> &counts);
Halide::Internal::Stmt apply_loop_counts(const Halide::Internal::Stmt &code);

// The element at `lane` of a tensor's aligned vector number `vector`, which has to exist. Only lanes that are provably
// aligned become one access.
Halide::Expr element(const Halide::Expr &vector, int width, const Halide::Expr &lane);

// Makes one access of the `width` lanes of a Func that copies a vector.
void vectorize_lanes(Halide::Func func, const Halide::Var &lane, int width);

// Declares that a tensor, or each of a result's, is accessed in vectors. The launch record passes this on.
void align(Halide::OutputImageParam tensor, int width);
void align(const Halide::Func &result, int width);

// Schedules the update of `func` that stores through a domain whose first dimension is a vector's lanes, and whose
// next `unrolled` dimensions are unrolled. `thread` is the dimension that numbers threads. No two threads store to the
// same place.
Halide::Stage store_from_threads(Halide::Func func, const Halide::RDom &domain, int width, int unrolled, int thread);

}  // namespace pooltune::internal::gpu
