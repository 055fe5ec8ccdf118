#include "generators/gpu/arithmetic.h"

#include "generators/element.h"
#include "generators/lp.h"

namespace pooltune::internal::gpu {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Internal::make_const;

// As rounded_quotient(), which needs an exact float division or f64. OpenCL promises neither, so here a float only
// comes within one of the answer, and the remainder settles it.
Expr nearest_quotient(const Expr &sum, const Expr &divisor) {
    constexpr int saturated = 300;
    const Expr guess = Halide::round(cast<float>(sum) * (1.0f / cast<float>(divisor)));
    const Expr limited = select(guess > saturated, saturated, guess < -saturated, -saturated, cast<int>(guess));
    const Expr twice_rest = 2 * (sum - cast(sum.type(), limited) * divisor);
    const Expr most = divisor - (limited & 1);
    return limited + select(twice_rest > most, 1, twice_rest < -most, -1, 0);
}

template <class Function>
Expr for_exponent(const Arithmetic &a, Function f) {
    if (!a.simple_p.defined()) return f(a.p);
    return select(a.simple_p == 2, f(make_const(a.type, 2)), a.simple_p == 1, f(make_const(a.type, 1)), f(a.p));
}

}  // namespace

Expr Arithmetic::load(const Expr &stored) const {
    return cast(type, dtype ? widen(*dtype, stored) : stored);
}

Expr Arithmetic::store(const Expr &value) const {
    if (!dtype) return value;
    return reducer == Reducer::Sum ? narrow(*dtype, value) : cast(stored_type(*dtype), narrow_exactly(*dtype, value));
}

Expr Arithmetic::term(const Expr &x) const {
    if (op == Op::Lp) return for_exponent(*this, [&](const Expr &power) { return lp_term(x, power); });
    if (op == Op::Avg && !type.is_float()) return x - zero_point;
    return reducer == Reducer::KeyMax ? to_key(x) : x;
}

Expr Arithmetic::finish(const Expr &total, const Expr &divisor) const {
    if (op == Op::Lp) return for_exponent(*this, [&](const Expr &power) { return lp_root(total, power); });
    if (op == Op::Avg) return type.is_float() ? total * divisor : nearest_quotient(total, divisor) + zero_point;
    return reducer == Reducer::KeyMax ? from_key(total) : total;
}

Expr Arithmetic::divisor(const Expr &taps) const {
    return type.is_float() ? make_const(type, 1) / cast(type, taps) : cast(type, taps);
}

Expr Arithmetic::divisor(double number) const {
    return type.is_float() ? make_const(type, 1 / number) : make_const(type, static_cast<int64_t>(number));
}

Expr Arithmetic::sent(const Expr &x, const Expr &y, const Expr &dy) const {
    if (op == Op::Max) return select(is_winner(x, y), dy, nothing());
    return for_exponent(*this, [&](const Expr &power) { return lp_gradient(x, y, dy, power); });
}

}  // namespace pooltune::internal::gpu
