#include "generators/element.h"

#include <bit>
#include <cmath>

#include "problem/problem.h"

namespace pooltune::internal {

using Halide::cast;
using Halide::Expr;
using Halide::reinterpret;

namespace {

// Elsewhere Halide emulates f16 casts, and turns some NaNs into infinity.
Expr has_f16_casts() {
    return Halide::target_has_feature(Halide::Target::F16C) || Halide::target_has_feature(Halide::Target::CUDA) ||
           Halide::target_has_feature(Halide::Target::OpenCL);
}

constexpr int f16_shift = 13;                 // Between the two types' fractions.
constexpr int f16_rebias = (127 - 15) << 23;  // Between their exponents.
constexpr int f16_least_normal = 0x400, f16_infinity = 0x7c00, f16_nan = 0x7e00, f16_sign = 0x8000;

Expr widen_f16(const Expr &stored) {
    const Expr bits = cast<int32_t>(stored);
    const Expr size = bits & (f16_sign - 1);
    const Expr normal = (size << f16_shift) + select(size < f16_infinity, f16_rebias, 2 * f16_rebias);
    const Expr wide = select(size < f16_least_normal, reinterpret<int32_t>(cast<float>(size) * 0x1p-24f), normal);
    return select(has_f16_casts(), cast<float>(reinterpret(Halide::Float(16), stored)),
                  reinterpret<float>(cast<uint32_t>(wide) | (cast<uint32_t>(bits & f16_sign) << 16)));
}

// The last bit of 0.5f is worth one of f16's denormals, so adding it rounds to those.
Expr narrow_f16(const Expr &value) {
    const Expr bits = reinterpret<uint32_t>(value);
    const Expr size = min(cast<int32_t>(bits & 0x7fffffff), (f16_infinity << f16_shift) + f16_rebias);
    const Expr denormal = reinterpret<int32_t>(reinterpret<float>(size) + 0.5f) - reinterpret<int32_t>(Expr(0.5f));
    const Expr normal = (size - f16_rebias + 0xfff + ((size >> f16_shift) & 1)) >> f16_shift;
    const Expr is_small = size < (f16_least_normal << f16_shift) + f16_rebias;
    const Expr rounded = select(is_unordered(value), f16_nan, is_small, denormal, normal);
    return select(has_f16_casts(), reinterpret<uint16_t>(cast(Halide::Float(16), value)),
                  cast<uint16_t>(rounded | cast<int32_t>((bits >> 16) & f16_sign)));
}

}  // namespace

Halide::Type stored_type(DataType dtype) {
    const int bits = 8 * element_bytes(dtype);
    return dtype == DataType::I8 ? Halide::Int(bits) : bits <= 16 ? Halide::UInt(bits) : Halide::Float(bits);
}

Halide::Type working_type(DataType dtype) {
    return element_bytes(dtype) == 2 ? Halide::Float(32) : stored_type(dtype);
}

Halide::Type sum_type(DataType dtype, int64_t taps) {
    return is_integer(dtype) ? Halide::Int(8 * integer_sum_bytes(taps)) : working_type(dtype);
}

Expr widen(DataType dtype, const Expr &stored) {
    if (dtype == DataType::F16) return widen_f16(stored);
    return dtype == DataType::BF16 ? reinterpret<float>(cast<uint32_t>(stored) << 16) : stored;
}

Expr narrow_exactly(DataType dtype, const Expr &value) {
    if (dtype == DataType::F16) return narrow(dtype, value);
    return dtype == DataType::BF16 ? cast<uint16_t>(reinterpret<uint32_t>(value) >> 16) : value;
}

Expr narrow(DataType dtype, const Expr &value, Nans nans) {
    if (is_integer(dtype)) return Halide::saturating_cast(stored_type(dtype), value);
    Expr real = cast(working_type(dtype), value);
    if (dtype == DataType::F16) return narrow_f16(real);
    if (dtype != DataType::BF16) return real;
    const Expr bits = reinterpret<uint32_t>(real);
    const Expr rounded = bits + 0x7fff + ((bits >> 16) & 1);
    if (nans == Nans::AsWidened) return cast<uint16_t>(rounded >> 16);
    // Rounding could carry any other payload away, or into the sign.
    return cast<uint16_t>(select(is_unordered(real), Expr(0xffffffffU), rounded) >> 16);
}

// The last bit of the sum is worth 1.
Expr nearest_whole(const Expr &value) {
    if (value.type().bits() == 64) return cast<int32_t>(cast<uint32_t>(reinterpret<uint64_t>(value + Expr(0x1.8p52))));
    return reinterpret<int32_t>(reinterpret<uint32_t>(value + 0x1.8p23f) - Expr(std::bit_cast<uint32_t>(0x1.8p23f)));
}

// A quotient that is no tie lies at least 1 / (2 * divisor) from one, which is more than the division's error.
Expr rounded_quotient(const Expr &sum, const Expr &divisor) {
    return cast(sum.type(), nearest_whole(clamp(cast<double>(sum) / divisor, Expr(-1024.0), Expr(1024.0))));
}

Expr rounded_quotient(const Expr &sum, double divisor, int64_t taps) {
    if (divisor < 1 || divisor > static_cast<double>(taps) || divisor != std::floor(divisor))
        return rounded_quotient(sum, Expr(divisor));
    const auto whole = static_cast<int64_t>(divisor);
    const auto number = [&](int64_t n) { return Halide::Internal::make_const(sum.type(), n); };
    const Expr raised = sum + number(whole / 2);
    const Expr nearest = raised / number(whole);  // Halide rounds down.
    return whole % 2 != 0 ? nearest : select(nearest * number(whole) == raised, nearest & number(-2), nearest);
}

// The addition rounds to a multiple of 2^-12, which makes ties exact again. What it adds is even.
Expr rounded_product(const Expr &sum, const Expr &share) {
    constexpr int fine = 3 << 10;
    return cast(sum.type(), nearest_whole(cast<float>(sum) * share + float{fine}) - fine);
}

// Halide::is_nan would walk its argument as a tree to make it strict, in time exponential in a chain of joins. The
// target makes everything strict anyway.
Expr is_unordered(const Expr &value) {
    using Halide::Internal::Call;
    if (!value.type().is_float()) return Halide::Internal::const_false();
    return Call::make(Halide::Bool(), value.type().bits() == 64 ? "is_nan_f64" : "is_nan_f32", {value},
                      Call::PureExtern);
}

}  // namespace pooltune::internal
