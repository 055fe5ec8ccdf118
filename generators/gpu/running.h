// What a thread carries from one round of a loop over taps to the next.
#pragma once

#include "generators/reducer.h"

namespace pooltune::internal::gpu {

struct Running {
    Reducer reducer;
    Halide::Type type;
    Halide::Expr is_long;  // Whether there may be so many rounds that a plain sum would lose accuracy.

    bool compensates() const {
        return reducer == Reducer::Sum && type.is_float() && !Halide::Internal::is_const_zero(is_long);
    }

    // `first_position` is the first real tap's, which wins if all are -inf.
    Halide::Tuple start(const Halide::Expr &first_position = 0) const {
        const Halide::Expr nothing = identity(reducer, type);
        if (compensates()) return {nothing, nothing};
        return Partial(nothing, reducer == Reducer::Argmax ? first_position : Halide::Expr()).tuple();
    }

    // `next` comes after all that `state` holds. A long sum is Kahan's. Once it is infinite, its correction would turn
    // it into NaN, and is dropped.
    Halide::Tuple absorb(const Halide::FuncRef &state, const Partial &next) const {
        if (!compensates()) return join(reducer, {state, next}).tuple();
        const Halide::Expr term = select(is_long, next.value - state[1], next.value);
        const Halide::Expr sum = state[0] + term;
        const Halide::Expr excess = (sum - state[0]) - term;
        return {sum, select(abs(excess) < type.max(), excess, identity(reducer, type))};
    }

    Partial result(const Halide::FuncRef &state) const {
        return compensates() ? Partial(Halide::Expr(state[0])) : Partial(state);
    }
};

}  // namespace pooltune::internal::gpu
