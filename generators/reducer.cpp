// On x86, Halide 21 makes even a strict vector `a <= b` or `a >= b` true for NaN. Only <, > and == are safe on floats.
#include "generators/reducer.h"

#include <limits>

namespace pooltune::internal {
namespace {

using Halide::Expr;

// Whether `later` takes over from `earlier`: it is greater, or it is the first NaN. LLVM makes two compares of this.
Expr beats(const Expr &later, const Expr &earlier) {
    return !Halide::is_nan(earlier) && !(later < earlier || later == earlier);
}

Partial choose(const Expr &take_second, const Partial &first, const Partial &second) {
    return {select(take_second, second.value, first.value), select(take_second, second.position, first.position)};
}

// A strict max(a, b) is b if either is NaN, so the last tap needs no test, and one compare tests two of the others.
Expr max_keeping_nan(const std::vector<Partial> &taps) {
    Expr largest = taps[0].value;
    Expr any_nan = Halide::is_nan(largest);
    for (size_t i = 1; i < taps.size(); i++) {
        largest = max(largest, taps[i].value);
        if (i + 1 < taps.size()) any_nan = any_nan || Halide::is_nan(taps[i].value);
    }
    return select(any_nan, Halide::reinterpret<float>(Expr(-1)), largest);  // All ones: without masks, this is an OR.
}

}  // namespace

Expr identity(Reducer reducer) {
    return reducer == Reducer::Sum ? 0.0f : -std::numeric_limits<float>::infinity();
}

Partial join(Reducer reducer, const std::vector<Partial> &taps) {
    if (taps.size() == 1) return taps[0];
    if (reducer == Reducer::Max) return max_keeping_nan(taps);
    Partial result = taps[0];
    for (size_t i = 1; i < taps.size(); i++) {
        result = reducer == Reducer::Sum ? Partial(result.value + taps[i].value)
                                         : choose(beats(taps[i].value, result.value), result, taps[i]);
    }
    return result;
}

Partial join_unordered(Reducer reducer, const Partial &a, const Partial &b) {
    if (reducer != Reducer::Argmax) return join(reducer, {a, b});
    return choose(beats(b.value, a.value) || (b.position < a.position && !beats(a.value, b.value)), a, b);
}

}  // namespace pooltune::internal
