// The cvt instruction.
#include <functional>
#include <limits>

#include "tests/cuda_standin/ptx/floats.h"
#include "tests/cuda_standin/ptx/instruction_set.h"

namespace pooltune::standin {
namespace {

template <class T>
std::string type_name() {
    const char *kind = !std::is_integral_v<T> ? "f" : std::is_signed_v<T> ? "s" : "u";
    return kind + std::to_string(8 * sizeof(T));
}

// Clamps a whole number to To's range. NaN gives zero, unless either type has 64 bits: then only the top bit is set.
template <class To, class From>
To saturated(double value) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return sizeof(To) == 8 || sizeof(From) == 8 ? To(uint64_t{1} << (8 * sizeof(To) - 1)) : 0;
    if (value <= double(Limits::min())) return Limits::min();
    return value >= double(Limits::max()) ? Limits::max() : To(value);
}

template <class To, class From>
To from_whole(double value) {
    if constexpr (std::is_integral_v<To>) {
        return saturated<To, From>(value);
    } else {
        return rounded<To>(value);
    }
}

template <class To, class From>
void add_conversion(InstructionSet &set) {
    const std::string types = type_name<To>() + "." + type_name<From>();
    if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
        define<To, From>(set, "cvt.", types, std::identity());
    } else if constexpr (std::is_integral_v<To> || std::is_same_v<To, From>) {
        define<To, From>(set, "cvt.rni.", types, [](double a) { return from_whole<To, From>(std::nearbyint(a)); });
        define<To, From>(set, "cvt.rzi.", types, [](double a) { return from_whole<To, From>(std::trunc(a)); });
        define<To, From>(set, "cvt.rmi.", types, [](double a) { return from_whole<To, From>(std::floor(a)); });
        define<To, From>(set, "cvt.rpi.", types, [](double a) { return from_whole<To, From>(std::ceil(a)); });
    } else {
        const bool is_exact = !std::is_integral_v<From> && sizeof(To) > sizeof(From);
        define<To, From>(set, is_exact ? "cvt." : "cvt.rn.", types, [](Real<From> a) { return rounded<To>(a); });
    }
}

template <class To, class... From>
void add_conversions_to(InstructionSet &set) {
    (add_conversion<To, From>(set), ...);
}

template <class... Types>
void add_all_pairs(InstructionSet &set) {
    (add_conversions_to<Types, Types...>(set), ...);
}

}  // namespace

void add_conversions(InstructionSet &set) {
    add_all_pairs<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t, Half, float, double>(set);
    define<uint32_t, float, float>(set, "cvt.rn.", "f16x2.f32", [](float upper, float lower) {
        return uint32_t{Half(upper).bits} << 16 | Half(lower).bits;
    });
}

}  // namespace pooltune::standin
