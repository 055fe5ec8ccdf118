// What a thread carries from one round of a loop over taps to the next.
#pragma once

#include "generators/reducer.h"

namespace pooltune::internal::gpu {

struct Running {
    Reducer reducer;
    bool is_long = true;  // Whether there may be so many rounds that a plain sum would lose accuracy.

    // `first_position` is the first real tap's, which wins if all are -inf.
    Halide::Tuple start(const Halide::Expr &first_position = 0) const;
    // `next` comes after all that `state` holds.
    Halide::Tuple absorb(const Halide::FuncRef &state, const Partial &next) const;
    Partial result(const Halide::FuncRef &state) const;
};

}  // namespace pooltune::internal::gpu
