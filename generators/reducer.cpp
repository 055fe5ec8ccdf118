// On x86, Halide 21 makes even a strict vector `a <= b` or `a >= b` true for NaN. Only <, > and == are safe on floats.
#include "generators/reducer.h"

#include <limits>

#include "generators/element.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

// Whether `later` takes over from `earlier`: it is greater, or it is the first NaN. LLVM makes two compares of this
// spelling, but three instructions of one with is_unordered().
Expr beats(const Expr &later, const Expr &earlier) {
    if (!later.type().is_float()) return later > earlier;
    return earlier == Expr(earlier) && !(later < earlier || later == earlier);
}

Expr bits_of(const Expr &value) {
    return Halide::reinterpret(Halide::Int(value.type().bits()), value);
}

Partial choose(const Expr &take_second, const Partial &first, const Partial &second) {
    return {select(take_second, second.value, first.value), select(take_second, second.position, first.position)};
}

// A strict max(a, b) is b if either is NaN, so the last tap needs no test, and one compare tests two of the others.
Expr max_keeping_nan(const std::vector<Partial> &taps) {
    Expr largest = taps[0].value;
    Expr any_nan = is_unordered(largest);
    for (size_t i = 1; i < taps.size(); i++) {
        largest = max(largest, taps[i].value);
        if (i + 1 < taps.size()) any_nan = any_nan || is_unordered(taps[i].value);
    }
    const Expr all_ones = Halide::Internal::make_const(Halide::Int(largest.type().bits()), -1);
    any_nan = any_nan && !Halide::target_arch_is(Halide::Target::ARM);               // There, max itself keeps NaN.
    return select(any_nan, Halide::reinterpret(largest.type(), all_ones), largest);  // Without masks, this is an OR.
}

Expr join_values(Reducer reducer, const Expr &a, const Expr &b) {
    using Halide::Internal::Call;
    if (reducer == Reducer::GpuMax && a.type().is_float()) {
        return a.type().bits() == 32 ? Call::make(a.type(), gpu_max, {a, b}, Call::PureExtern)
                                     : select(beats(b, a), b, a);
    }
    return reducer == Reducer::Sum ? a + b : max(a, b);
}

// max() keeps its second argument on a tie, so the winner is the first tap with the maximum's bits. Integer compares
// run on ports that max and float compares leave idle.
Partial plain_argmax(const std::vector<Partial> &taps) {
    Partial result(taps[0].value, taps.back().position);
    for (size_t i = 1; i < taps.size(); i++) result.value = max(taps[i].value, result.value);
    for (size_t i = taps.size() - 1; i-- > 0;) {
        const Expr won = bits_of(taps[i].value) == bits_of(result.value);
        result.position = select(won, taps[i].position, result.position);
    }
    return result;
}

// Reverses the order of the negative floats. It is its own inverse.
Expr flip(const Expr &bits) {
    return bits ^ (Halide::reinterpret<uint32_t>(Halide::reinterpret<int32_t>(bits) >> 31) >> 1);
}

constexpr int negative_nans = 0x7fffff;  // After flip() these lie lowest, and subtracting their number wraps them.

}  // namespace

Expr to_key(const Expr &value) {
    return Halide::reinterpret<int32_t>(flip(Halide::reinterpret<uint32_t>(value)) - negative_nans);
}

Expr from_key(const Expr &key) {
    return Halide::reinterpret<float>(flip(Halide::reinterpret<uint32_t>(key) + negative_nans));
}

Expr identity(Reducer reducer, Halide::Type type) {
    if (reducer == Reducer::KeyMax) return std::numeric_limits<int32_t>::min();
    return reducer == Reducer::Sum ? Halide::Internal::make_zero(type) : type.min();  // For floats, -inf.
}

Partial join(Reducer reducer, const std::vector<Partial> &taps) {
    if (taps.size() == 1) return taps[0];
    if (reducer == Reducer::Max && taps[0].value.type().is_float()) return max_keeping_nan(taps);
    if (taps.size() > 3) {  // A tree keeps both the latency and Halide's expressions shallow.
        const auto middle = taps.begin() + std::ssize(taps) / 2;
        return join(reducer, {join(reducer, {taps.begin(), middle}), join(reducer, {middle, taps.end()})});
    }
    if (reducer == Reducer::PlainArgmax) return plain_argmax(taps);
    Partial result = taps[0];
    for (size_t i = 1; i < taps.size(); i++) {
        const Expr &next = taps[i].value;
        result = reducer == Reducer::Argmax ? choose(beats(next, result.value), result, taps[i])
                                            : Partial(join_values(reducer, result.value, next));
    }
    return result;
}

Expr is_winner(const Expr &x, const Expr &y) {
    return x == y || is_unordered(x);
}

Partial join_unordered(Reducer reducer, const Partial &a, const Partial &b) {
    if (!has_position(reducer)) return join(reducer, {a, b});
    if (reducer == Reducer::PlainArgmax) {
        return choose(b.value > a.value || (b.position < a.position && b.value == a.value), a, b);
    }
    return choose(beats(b.value, a.value) || (b.position < a.position && !beats(a.value, b.value)), a, b);
}

}  // namespace pooltune::internal
