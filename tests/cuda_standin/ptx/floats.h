// PTX's floating-point types, and how results are rounded into them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace pooltune::standin {

// IEEE binary16. It shares no code with the product's conversions, which it helps to check.
struct Half {
    uint16_t bits = 0;

    Half() = default;

    // Rounds to nearest, ties to even.
    explicit Half(double value) {
        if (std::isnan(value)) {
            bits = 0x7fff;
            return;
        }
        const double magnitude = std::min(std::abs(value), 65536.0);  // Which encodes as infinity.
        const int exponent = std::ilogb(std::max(magnitude, 0x1p-14));
        const int steps = int(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
        bits = uint16_t((std::signbit(value) ? 0x8000 : 0) + ((exponent + 14) << 10) + steps);
    }

    operator double() const {
        const int exponent = bits >> 10 & 31, fraction = bits & 1023;
        double magnitude = (exponent ? 1024 + fraction : 2 * fraction) * 0x1p-25 * (1U << exponent);
        if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
        return bits & 0x8000 ? -magnitude : magnitude;
    }
};

// The type in which the host computes with a T. For Half, a double is wide enough that rounding twice does no harm.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, Half>, double, T>;

// Arithmetic on floats gives one NaN, whatever NaN went in.
template <class T, class From>
T rounded(From value) {
    if constexpr (std::is_same_v<T, float> && std::is_floating_point_v<From>) {
        if (std::isnan(value)) return std::bit_cast<float>(0x7fffffffU);
    }
    return T(value);
}

}  // namespace pooltune::standin
