#include "generators/gpu/running.h"

#include <limits>

namespace pooltune::internal::gpu {

using Halide::Expr;
using Halide::Tuple;

Tuple Running::start(const Expr &first_position) const {
    if (reducer == Reducer::Sum && is_long) return {0.0f, 0.0f};
    return Partial(identity(reducer), reducer == Reducer::Argmax ? first_position : Expr()).tuple();
}

// A long sum is Kahan's. Once it is infinite, its correction would turn it into NaN, and is dropped.
Tuple Running::absorb(const Halide::FuncRef &state, const Partial &next) const {
    if (reducer != Reducer::Sum || !is_long) return join(reducer, {state, next}).tuple();
    const Expr term = next.value - state[1];
    const Expr sum = state[0] + term;
    const Expr excess = (sum - state[0]) - term;
    return {sum, select(abs(excess) < std::numeric_limits<float>::max(), excess, 0.0f)};
}

Partial Running::result(const Halide::FuncRef &state) const {
    return reducer == Reducer::Sum && is_long ? Partial(Expr(state[0])) : Partial(state);
}

}  // namespace pooltune::internal::gpu
