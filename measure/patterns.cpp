#include "measure/patterns.h"

namespace pooltune::internal {
namespace {

// Each function gives an element's bits, from random ones.
template <class Format>
struct Floats : Format {
    using Format::encode, Format::fraction, Format::infinity, Format::quiet_nan, Format::sign;

    // Kernels that compare floats as integers go wrong at the ends of the NaN range.
    static uint64_t not_finite(uint64_t pick) {
        return std::array{quiet_nan, sign - 1, infinity + 1, infinity}[pick / 2] | (pick % 2 == 0 ? 0 : sign);
    }
    static uint64_t tie(uint64_t pick) { return encode(std::array{-2.0, -1.0, -0.0, 0.0, 1.0, 1.0, 2.0, 2.0}[pick]); }
    static uint64_t denormal(uint64_t bits) { return (Format::bytes == 8 ? bits : bits >> 32) & (sign | fraction); }

    // In [-1, 1), from the high bits. Other choices use the low ones.
    static double uniform(uint64_t bits) {
        constexpr int kept = Format::bytes == 8 ? 53 : 24;
        return static_cast<double>(static_cast<int64_t>(bits) >> (64 - kept)) / (int64_t{1} << (kept - 1));
    }
    static uint64_t ordinary(uint64_t bits) { return encode(uniform(bits)); }
    static uint64_t relu(uint64_t bits) { return encode((uniform(bits) + std::abs(uniform(bits))) / 2); }
    static uint64_t negative(uint64_t bits) { return encode(uniform(bits) - 1.5); }
    // No sum of values that are `share` of the range overflows. Those of f16 are taken in f32, so need no such room.
    static uint64_t huge(uint64_t bits, bool is_rare, double share) {
        const double largest = Format::mantissa == 10 ? 65504 : (Format::bytes == 8 ? 5e307 : 1e38) * share;
        return encode(uniform(bits) * (is_rare ? largest : 1));
    }

    // Each run draws from one mix. Were everything mixed everywhere, every wide window would just be NaN.
    static uint64_t dense_special(uint64_t mix, uint64_t bits) {
        const uint64_t pick = bits % 8;
        switch (mix % 8) {
            case 0: return sign | infinity;
            case 1: return pick < 6 ? sign : pick == 6 ? 0 : encode(-1);
            case 2: return denormal(bits);
            case 3: return sign | denormal(bits);
            case 4: return pick < 2 ? not_finite(6 + pick) : ordinary(bits);
            case 5: return not_finite(pick);
            case 6: return pick == 0 ? sign : sign | infinity;
            default: return pick < 2 ? not_finite(bits / 8 % 8) : pick < 4 ? denormal(bits) : tie(bits / 8 % 8);
        }
    }
};

template <class Format>
struct Integers : Format {
    // The element that is `rank` above the lowest.
    static uint64_t ranked(uint64_t rank) { return Format::rank(rank); }

    static uint64_t not_finite(uint64_t pick) { return ranked(pick % 2 == 0 ? 255 : 0); }
    static uint64_t tie(uint64_t pick) { return ranked(std::array{126, 127, 128, 128, 129, 129, 130, 130}[pick]); }
    static uint64_t ordinary(uint64_t bits) { return bits >> 56; }
    static uint64_t relu(uint64_t bits) { return ranked(std::max<uint64_t>(bits >> 56, 128)); }
    static uint64_t negative(uint64_t bits) { return ranked(bits >> 57); }
    static uint64_t huge(uint64_t bits, bool is_rare, double /*share*/) {
        return is_rare ? ordinary(bits) : ranked(255);
    }
    static uint64_t dense_special(uint64_t mix, uint64_t bits) {
        return ranked(std::array<uint64_t, 4>{0, 255, bits % 8 / 7, bits % 2 * 255}[mix % 4]);
    }
};

// The most terms in a sum of any pass.
double most_terms(const Problem &problem) {
    double terms = 1;
    for (const Window &w : problem.windows) {
        terms *= static_cast<double>(std::max(w.kernel, w.adaptive ? w.outputs / w.length + 2 : 1));
    }
    return terms;
}

template <class Values>
void fill(std::span<std::byte> tensor, Pattern pattern, const Problem &problem, uint64_t seed) {
    const size_t count = tensor.size() / Values::bytes;
    const auto generate = [&](auto value) {
        for (size_t i = 0; i < count; i++) Values::store(tensor.data(), i, value(random_bits(seed, i)));
    };
    const auto is_rare = [limit = static_cast<uint32_t>(0x1p32 / (5 * static_cast<double>(problem.taps())))](
                             uint64_t bits) { return static_cast<uint32_t>(bits) <= limit; };
    const double divisor = problem.divisor == Divisor::Number ? std::abs(problem.divisor_number) : 1;
    const double share = std::min(divisor, 1.0) / most_terms(problem);
    switch (pattern) {
        case Pattern::Relu: return generate([](uint64_t bits) { return Values::relu(bits); });
        case Pattern::Negative: return generate([](uint64_t bits) { return Values::negative(bits); });
        case Pattern::Huge: return generate([&](uint64_t bits) { return Values::huge(bits, is_rare(bits), share); });
        case Pattern::SparseSpecials:
            return generate(
                [&](uint64_t bits) { return is_rare(bits) ? Values::not_finite(bits >> 61) : Values::ordinary(bits); });
        case Pattern::Ties:
        case Pattern::LoneNan:
            generate([](uint64_t bits) { return Values::tie(bits % 8); });
            if (pattern == Pattern::Ties || count == 0) return;
            return Values::store(tensor.data(), random_bits(~seed, 0) % count, Values::not_finite(seed % 2));
        case Pattern::DenseSpecials:
        case Pattern::DenseExtremes:
            for (uint64_t run = 0, first = 0; first < count; run++) {
                const size_t length = std::min<size_t>(count - first, 1 + random_bits(~seed, run) % (count / 12 + 1));
                for (size_t i = 0; i < length; i++) {
                    const uint64_t value = Values::dense_special(seed + run, random_bits(seed + run, i));
                    const bool lowered = pattern == Pattern::DenseExtremes && Values::is_nan(value);
                    Values::store(tensor.data(), first + i, lowered ? Values::not_finite(7) : value);
                }
                first += length;
            }
    }
}

}  // namespace

void fill_pattern(WritableBytes tensor, Pattern pattern, const Problem &problem, uint64_t seed) {
    with_format(problem.dtype, [&]<class Format>(Format) {
        fill<std::conditional_t<Format::is_float, Floats<Format>, Integers<Format>>>(tensor, pattern, problem, seed);
    });
}

}  // namespace pooltune::internal
