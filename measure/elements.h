// The elements of each type as bits and as numbers. Nothing here is shared with the kernels that it checks.
#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#include "problem/problem.h"

namespace pooltune::internal {

// The bytes of a vector or span of anything. What type they hold is up to the problem that comes with them.
struct Bytes : std::span<const std::byte> {
    Bytes() = default;
    template <std::ranges::contiguous_range Range>
    Bytes(const Range &range) : span(std::as_bytes(std::span(range))) {}
};

struct WritableBytes : std::span<std::byte> {
    template <std::ranges::contiguous_range Range>
    WritableBytes(Range &&range)  // NOLINT(bugprone-forwarding-reference-overload): on its own kind, it copies.
        : span(std::as_writable_bytes(std::span(range))) {}
};

// An element's bits are the low ones of a uint64_t. The CPU is little-endian.
template <DataType dtype>
struct Format {
    static constexpr int bytes = element_bytes(dtype);
    static constexpr bool is_float = !is_integer(dtype);
    static constexpr int mantissa = dtype == DataType::F64   ? 52
                                    : dtype == DataType::F32 ? 23
                                    : dtype == DataType::F16 ? 10
                                                             : 7;
    static constexpr uint64_t sign = uint64_t{1} << (8 * bytes - 1);
    static constexpr uint64_t fraction = (uint64_t{1} << mantissa) - 1;
    static constexpr uint64_t infinity = (sign - 1) & ~fraction;
    static constexpr uint64_t quiet_nan = infinity | (fraction + 1) / 2;

    static uint64_t load(const std::byte *tensor, size_t i) {
        uint64_t bits = 0;
        std::memcpy(&bits, tensor + i * bytes, bytes);
        return bits;
    }
    static void store(std::byte *tensor, size_t i, uint64_t bits) { std::memcpy(tensor + i * bytes, &bits, bytes); }

    static bool is_nan(uint64_t bits) { return is_float && (bits & (sign - 1)) > infinity; }
    // Orders elements by value, with -0 just below 0, and NaNs at both ends.
    static uint64_t rank(uint64_t bits) {
        if (!is_float) return dtype == DataType::I8 ? bits ^ sign : bits;
        return (bits & sign) != 0 ? ~bits & (sign - 1) : bits | sign;
    }

    static double decode(uint64_t bits) {
        if (dtype == DataType::F64) return std::bit_cast<double>(bits);
        if (!is_float) return static_cast<double>(rank(bits)) + lowest;
        if (dtype != DataType::F16) return std::bit_cast<float>(static_cast<uint32_t>(bits << (bytes == 2 ? 16 : 0)));
        const uint64_t size = bits & (sign - 1);
        const int exponent = std::max(static_cast<int>(size >> mantissa), 1);
        const auto units = static_cast<double>(size - (static_cast<uint64_t>(exponent - 1) << mantissa));
        const double value = size < infinity    ? units * two_to(exponent - bias - mantissa)
                             : size == infinity ? HUGE_VAL
                                                : double{NAN};
        return (bits & sign) != 0 ? -value : value;
    }

    // Rounds once, half to even. Integers saturate.
    static uint64_t encode(double value) {
        if (dtype == DataType::F64) return std::bit_cast<uint64_t>(value);
        if (dtype == DataType::F32) return std::bit_cast<uint32_t>(static_cast<float>(value));
        if (!is_float) return std::llrint(std::clamp(value, lowest, lowest + 255)) & 0xff;
        if (std::isnan(value)) return quiet_nan;
        const double size = std::min(std::abs(value), two_to(bias + 1));
        const int exponent = std::max(static_cast<int>(std::bit_cast<uint64_t>(size) >> 52) - 1023, 1 - bias);
        const uint64_t units = std::llrint(size * two_to(mantissa - exponent));
        return (std::signbit(value) ? sign : 0) | ((static_cast<uint64_t>(exponent + bias - 1) << mantissa) + units);
    }

private:
    static constexpr int bias = static_cast<int>(infinity >> mantissa) / 2;
    static constexpr double lowest = dtype == DataType::I8 ? -128 : 0;
    static double two_to(int power) { return std::bit_cast<double>(static_cast<uint64_t>(power + 1023) << 52); }
};

// Calls visit(Format<dtype>{}).
template <class Visit>
auto with_format(DataType dtype, Visit visit) {
    switch (dtype) {
        case DataType::F16: return visit(Format<DataType::F16>{});
        case DataType::BF16: return visit(Format<DataType::BF16>{});
        case DataType::F64: return visit(Format<DataType::F64>{});
        case DataType::I8: return visit(Format<DataType::I8>{});
        case DataType::U8: return visit(Format<DataType::U8>{});
        default: return visit(Format<DataType::F32>{});
    }
}

// A float holds every type but f64 exactly.
template <class Real = double>
std::vector<Real> decode(DataType dtype, Bytes tensor) {
    std::vector<Real> values(tensor.size() / element_bytes(dtype));
    with_format(dtype, [&](auto f) {
        for (size_t i = 0; i < values.size(); i++) values[i] = static_cast<Real>(f.decode(f.load(tensor.data(), i)));
    });
    return values;
}

std::vector<std::byte> encode(DataType dtype, const std::vector<double> &values);

// With the fewest digits that tell it from its neighbours in f32, or in f64 if it is one.
std::string show_element(DataType dtype, Bytes tensor, int64_t i);

}  // namespace pooltune::internal
