// Integer arithmetic, logic and bit fields.
#include <algorithm>
#include <functional>

#include "tests/cuda_standin/ptx/instruction_set.h"

namespace pooltune::standin {
namespace {

template <class T>
constexpr uint32_t width = 8 * sizeof(T);

// Holds any product of two Ts.
template <class T>
using Product = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;

template <class T>
T high_half(T a, T b) {
    return T(Product<T>(a) * b >> width<T>);
}

// Counts beyond the width act as the width.
template <class T>
T shift_right(T a, uint32_t count) {
    return T(Product<T>(a) >> std::min(count, width<T>));
}

template <class T>
T extract_field(T a, uint32_t position, uint32_t length) {
    position &= 0xff;
    length = std::min(length & 0xff, width<T>);
    if (length == 0) return 0;
    const uint32_t spare = width<T> - length;
    return T(T(uint64_t(shift_right(a, position)) << spare) >> spare);
}

template <class T>
T insert_field(T field, T into, uint32_t position, uint32_t length) {
    position = std::min(position & 0xff, width<T>);
    length = std::min(length & 0xff, width<T>);
    const T mask = T(((Product<T>(1) << length) - 1) << position);
    return (into & ~mask) | (T(Product<T>(field) << position) & mask);
}

// Each nibble of `selector` picks one of eight bytes or, with its top bit set, that byte's sign.
uint32_t permute(uint32_t a, uint32_t b, uint32_t selector) {
    const uint64_t bytes = uint64_t(b) << 32 | a;
    uint32_t result = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        const uint32_t byte = bytes >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

// Instructions for which the sign makes no difference. They compute in 64 unsigned bits, which wrap.
template <class T>
void add_signless(InstructionSet &set) {
    using W = uint64_t;
    const std::string n = std::to_string(width<T>);
    const std::string bits = "b" + n, numbers = "s" + n + " u" + n, all = bits + " " + numbers;
    define<T, T, T>(set, "add.", numbers, std::plus<W>());
    define<T, T, T>(set, "sub.", numbers, std::minus<W>());
    define<T, T, T>(set, "mul.lo.", numbers, std::multiplies<W>());
    define<T, T, T, T>(set, "mad.lo.", numbers, [](W a, W b, W c) { return a * b + c; });
    define<T, T>(set, "neg.s", n, std::negate<W>());
    define<T, T, T>(set, "and.", bits, std::bit_and<W>());
    define<T, T, T>(set, "or.", bits, std::bit_or<W>());
    define<T, T, T>(set, "xor.", bits, std::bit_xor<W>());
    define<T, T>(set, "not.", bits, std::bit_not<W>());
    define<T, T, uint32_t>(set, "shl.", bits, [](W a, uint32_t count) { return count < 64 ? a << count : 0; });
    define<T, T, uint32_t>(set, "shr.", bits, [](T a, uint32_t count) { return shift_right(a, count); });
    define<bool, T, T>(set, "setp.eq.", all, std::equal_to<T>());
    define<bool, T, T>(set, "setp.ne.", all, std::not_equal_to<T>());
    if constexpr (sizeof(T) >= 4) {
        define<uint32_t, T>(set, "popc.", bits, [](T a) { return std::popcount(a); });
        define<uint32_t, T>(set, "clz.", bits, [](T a) { return std::countl_zero(a); });
        define<T, T, T, uint32_t, uint32_t>(set, "bfi.", bits, [](auto... all) { return insert_field(all...); });
    }
}

template <class T>
void add_ordered(InstructionSet &set) {
    const std::string type = (std::is_signed_v<T> ? "s" : "u") + std::to_string(width<T>);
    define<T, T, T>(set, "min.", type, [](T a, T b) { return std::min(a, b); });
    define<T, T, T>(set, "max.", type, [](T a, T b) { return std::max(a, b); });
    define<T, T, T>(set, "mul.hi.", type, [](T a, T b) { return high_half(a, b); });
    define<T, T, T, T>(set, "mad.hi.", type, [](T a, T b, T c) { return uint64_t(high_half(a, b)) + c; });
    // Division by zero gives an unspecified value, and no fault.
    define<T, T, T>(set, "div.", type, [](T a, T b) { return b ? T(Product<T>(a) / b) : T(-1); });
    define<T, T, T>(set, "rem.", type, [](T a, T b) { return b ? T(Product<T>(a) % b) : T(-1); });
    define<T, T, uint32_t>(set, "shr.", type, [](T a, uint32_t count) { return shift_right(a, count); });
    define<bool, T, T>(set, "setp.lt.", type, std::less<T>());
    define<bool, T, T>(set, "setp.le.", type, std::less_equal<T>());
    define<bool, T, T>(set, "setp.gt.", type, std::greater<T>());
    define<bool, T, T>(set, "setp.ge.", type, std::greater_equal<T>());
    if constexpr (std::is_signed_v<T>) {
        define<T, T>(set, "abs.", type, [](T a) { return a < 0 ? -uint64_t(a) : uint64_t(a); });
    }
    if constexpr (sizeof(T) >= 4) {
        define<T, T, uint32_t, uint32_t>(set, "bfe.", type, [](auto... all) { return extract_field(all...); });
    }
    if constexpr (sizeof(T) <= 4) {
        using W = uint64_t;
        define<W, T, T>(set, "mul.wide.", type, [](T a, T b) { return W(a) * W(b); });
        define<W, T, T, W>(set, "mad.wide.", type, [](T a, T b, W c) { return W(a) * W(b) + c; });
    }
}

template <class... Unsigned>
void add_widths(InstructionSet &set) {
    (add_signless<Unsigned>(set), ...);
    (add_ordered<Unsigned>(set), ...);
    (add_ordered<std::make_signed_t<Unsigned>>(set), ...);
}

}  // namespace

void add_integer_instructions(InstructionSet &set) {
    add_widths<uint16_t, uint32_t, uint64_t>(set);

    define<bool, bool, bool>(set, "and.", "pred", std::logical_and<>());
    define<bool, bool, bool>(set, "or.", "pred", std::logical_or<>());
    define<bool, bool, bool>(set, "xor.", "pred", std::not_equal_to<>());
    define<bool, bool>(set, "not.", "pred", std::logical_not<>());

    using U = uint32_t;
    using W = uint64_t;
    define<U, U, U, U>(set, "prmt.", "b32", [](U a, U b, U c) { return permute(a, b, c); });
    define<U, U, U, U>(set, "shf.l.wrap.", "b32", [](W a, W b, U c) { return (b << 32 | a) << (c & 31) >> 32; });
    define<U, U, U, U>(set, "shf.r.wrap.", "b32", [](W a, W b, U c) { return (b << 32 | a) >> (c & 31); });
    define<U, U, U, U>(set, "shf.l.clamp.", "b32",
                       [](W a, W b, U c) { return (b << 32 | a) << std::min(c, 32U) >> 32; });
    define<U, U, U, U>(set, "shf.r.clamp.", "b32", [](W a, W b, U c) { return (b << 32 | a) >> std::min(c, 32U); });
}

}  // namespace pooltune::standin
