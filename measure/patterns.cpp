#include "measure/patterns.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace pooltune::internal {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr auto from_bits = [](uint32_t bits) { return std::bit_cast<float>(bits); };

// Kernels that compare floats as integers go wrong at the ends of the NaN range.
constexpr std::array not_finite{from_bits(0x7fc00000),
                                from_bits(0xffc00000),
                                from_bits(0x7fffffff),
                                from_bits(0xffffffff),
                                from_bits(0x7f800001),
                                from_bits(0xff800001),
                                infinity,
                                -infinity};
constexpr std::array ties{-2.0F, -1.0F, -0.0F, 0.0F, 1.0F, 1.0F, 2.0F, 2.0F};

// In [-1, 1), from the high bits. Other choices use the low ones.
float uniform(uint64_t bits) {
    return static_cast<float>(static_cast<int32_t>(bits >> 32) >> 8) * 0x1p-23F;
}

float denormal(uint64_t bits) {
    return from_bits(static_cast<uint32_t>(bits >> 32) & 0x807fffff);
}

// Each run draws from one mix. Were everything mixed everywhere, every wide window would just be NaN.
float dense_special(uint64_t mix, uint64_t bits) {
    const uint64_t pick = bits % 8;
    switch (mix % 8) {
        case 0: return -infinity;
        case 1: return pick < 6 ? -0.0F : pick == 6 ? 0.0F : -1.0F;
        case 2: return denormal(bits);
        case 3: return -std::abs(denormal(bits));
        case 4: return pick == 0 ? infinity : pick == 1 ? -infinity : uniform(bits);
        case 5: return not_finite[pick];
        case 6: return pick == 0 ? -0.0F : -infinity;
        default: return pick < 2 ? not_finite[bits / 8 % 8] : pick < 4 ? denormal(bits) : ties[bits / 8 % 8];
    }
}

template <class Value>
void generate(std::span<float> values, uint64_t seed, Value value) {
    for (size_t i = 0; i < values.size(); i++) values[i] = value(random_bits(seed, i));
}

void fill_dense_specials(std::span<float> values, uint64_t seed) {
    const size_t longest = values.size() / 12 + 1;
    for (uint64_t run = 0; !values.empty(); run++) {
        const size_t length = std::min(values.size(), 1 + random_bits(~seed, run) % longest);
        generate(values.first(length), seed + run, [&](uint64_t bits) { return dense_special(seed + run, bits); });
        values = values.subspan(length);
    }
}

}  // namespace

void fill_pattern(std::span<float> values, Pattern pattern, const Problem &problem, uint64_t seed) {
    const auto taps = static_cast<double>(problem.taps());
    const auto is_rare = [limit = static_cast<uint32_t>(0x1p32 / (5 * taps))](uint64_t bits) {
        return static_cast<uint32_t>(bits) <= limit;
    };
    const double divisor = problem.divisor == Divisor::Number ? std::abs(problem.divisor_number) : 1;
    const auto huge = static_cast<float>(1e38 / taps * std::min(divisor, 1.0));
    switch (pattern) {
        case Pattern::Relu:
            return generate(values, seed, [](uint64_t bits) { return (uniform(bits) + std::abs(uniform(bits))) / 2; });
        case Pattern::Ties: return generate(values, seed, [](uint64_t bits) { return ties[bits % 8]; });
        case Pattern::Negative: return generate(values, seed, [](uint64_t bits) { return uniform(bits) - 1.5F; });
        case Pattern::SparseSpecials:
            return generate(values, seed,
                            [&](uint64_t bits) { return is_rare(bits) ? not_finite[bits >> 61] : uniform(bits); });
        case Pattern::DenseSpecials: return fill_dense_specials(values, seed);
        case Pattern::DenseExtremes:
            fill_dense_specials(values, seed);
            std::replace_if(
                values.begin(), values.end(), [](float value) { return std::isnan(value); }, -infinity);
            return;
        case Pattern::LoneNan:
            fill_pattern(values, Pattern::Ties, problem, seed);
            if (!values.empty()) values[random_bits(~seed, 0) % values.size()] = not_finite[seed % 2];
            return;
        case Pattern::Huge:
            return generate(values, seed, [&](uint64_t bits) { return uniform(bits) * (is_rare(bits) ? huge : 1); });
    }
}

}  // namespace pooltune::internal
