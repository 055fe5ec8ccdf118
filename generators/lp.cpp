#include "generators/lp.h"

#include <cmath>
#include <limits>

#include "generators/element.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

Expr number(const Expr &like, double value) {
    return Halide::Internal::make_const(like.type(), value);
}

// Halide's abs() can keep the sign of -0.
Expr magnitude(const Expr &value) {
    const Halide::Type bits = Halide::UInt(value.type().bits());
    return Halide::reinterpret(value.type(), Halide::reinterpret(bits, value) & (bits.max() >> 1));
}

Expr whole_power(const Expr &base, int exponent) {
    if (exponent == 1) return base;
    const Expr half = whole_power(base, exponent / 2);
    return exponent % 2 == 0 ? half * half : half * half * base;
}

// Halide's own exp makes no denormals, and calls libm on baseline x86-64. This takes out a power of 2, which it applies
// in two halves, and sums the series of the rest.
Expr exponential(const Expr &exponent) {
    constexpr float log2_e = 1.442695f, ln2_high = 0.693359375f, ln2_low = -2.1219444e-4f;
    const Expr bounded = select(exponent < -110.0f, -110.0f, exponent < 100.0f, exponent, 100.0f);
    const Expr twos = nearest_whole(bounded * log2_e);
    const Expr rest = (bounded - Halide::cast<float>(twos) * ln2_high) - Halide::cast<float>(twos) * ln2_low;
    Expr series = 1.0f / 720;
    for (const float factorial : {120.0f, 24.0f, 6.0f, 2.0f, 1.0f, 1.0f}) series = series * rest + 1 / factorial;
    const auto two_to = [](const Expr &n) { return Halide::reinterpret<float>(Halide::cast<uint32_t>(n + 127) << 23); };
    return series * two_to(twos >> 1) * two_to(twos - (twos >> 1));
}

// For a `base` that is not negative. In f64 it calls libm.
Expr power(const Expr &base, const Expr &exponent) {
    constexpr double most_products = 16;
    if (const auto known = Halide::Internal::as_const_float(exponent)) {
        if (*known == 0) return number(base, 1);
        if (*known == 0.5) return sqrt(base);
        if (*known <= most_products && *known == std::floor(*known)) return whole_power(base, static_cast<int>(*known));
    }
    if (base.type().bits() == 64) return pow(base, exponent);
    // Halide's own log knows no denormals, so it works 2^24 higher on those.
    constexpr float scale = 0x1p24f, log_scale = 16.635532f;
    const Expr is_tiny = base < std::numeric_limits<float>::min();
    const Expr logarithm = log(select(is_tiny, base * scale, base)) - select(is_tiny, log_scale, 0.0f);
    const Expr is_ordinary = base > 0.0f && base < std::numeric_limits<float>::infinity();
    return select(exponent == 0.0f, 1.0f, is_ordinary, exponential(logarithm * exponent), base);
}

// f(p), kept a constant if `p` is one: strict arithmetic is never folded.
template <class Function>
Expr derived(const Expr &p, Function f) {
    const auto known = Halide::Internal::as_const_float(p);
    return known ? number(p, f(*known, 1.0)) : f(p, number(p, 1));
}

bool is_two(const Expr &p) {
    return Halide::Internal::as_const_float(p) == 2.0;
}

}  // namespace

Expr lp_term(const Expr &x, const Expr &p) {
    return power(is_two(p) ? x : magnitude(x), p);
}

Expr lp_root(const Expr &sum, const Expr &p) {
    return power(sum, derived(p, [](const auto &value, const auto &one) { return one / value; }));
}

Expr lp_gradient(const Expr &x, const Expr &y, const Expr &dy, const Expr &p) {
    const Expr zero = number(x, 0), one = number(x, 1);
    // From the square root on, a root of even the least denormal has a reciprocal, which all of a window's taps share.
    if (Halide::Internal::as_const_float(p) >= 2.0) {
        const Expr ratio = x * (one / y);
        const Expr less_two = derived(p, [](const auto &value, const auto &unit) { return value - unit - unit; });
        return select(y == zero, zero, dy * (is_two(p) ? ratio : ratio * power(magnitude(ratio), less_two)));
    }
    const Expr sign = select(x > zero, one, x < zero, number(x, -1), x);
    const Expr less_one = derived(p, [](const auto &value, const auto &unit) { return value - unit; });
    return select(y == zero, zero, dy * (sign * power(magnitude(x) / y, less_one)));
}

}  // namespace pooltune::internal
