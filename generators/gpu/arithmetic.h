// What an operator does to values between memory and its reducer. Tuned kernels fill this with constants, and general
// kernels with their parameters.
#pragma once

#include <optional>

#include "generators/reducer.h"

namespace pooltune::internal::gpu {

struct Arithmetic {
    Op op;
    Pass pass;
    Ties ties;
    Reducer reducer;
    Halide::Type type;  // Of values in registers, which have at least 32 bits.
    Halide::Expr zero_point, p;
    // A general kernel has none: its tensors are declared as they are after load(), and Formats convert them.
    std::optional<DataType> dtype{};
    Halide::Expr simple_p{};  // If `p` is no constant: 1 or 2 where it has that value, and otherwise 0.

    // Between a tensor's element and `type`.
    Halide::Expr load(const Halide::Expr &stored) const;
    Halide::Expr store(const Halide::Expr &value) const;

    // What a loaded x brings to its windows, and the value that changes none of them.
    Halide::Expr term(const Halide::Expr &x) const;
    Halide::Expr nothing() const { return identity(reducer, type); }
    // A window's result. Only an average reads `divisor`, which comes from one of the next two.
    Halide::Expr finish(const Halide::Expr &total, const Halide::Expr &divisor) const;
    // Floats multiply by a reciprocal, so for them these give that.
    Halide::Expr divisor(const Halide::Expr &taps) const;
    Halide::Expr divisor(double number) const;

    // Where reads_xy(), what a window sends to one of its cells if ties do not matter.
    Halide::Expr sent(const Halide::Expr &x, const Halide::Expr &y, const Halide::Expr &dy) const;
};

}  // namespace pooltune::internal::gpu
