// Seeded test data. The same seed gives the same values on every machine.
#pragma once

#include <array>
#include <cstdint>

#include "measure/elements.h"

namespace pooltune::internal {

// Integers have their extremes for NaN and the infinities, and u8 is i8 raised by 128.
enum class Pattern {
    Relu,            // Half zeros and half positive, as after an activation.
    Ties,            // Five small whole numbers, and both zeros.
    Negative,        // Shows up padding that acts as 0.
    SparseSpecials,  // NaN or an infinity in about one window of five, and finite values around them.
    DenseSpecials,   // Runs of NaN of both signs, infinities, zeros of both signs, and denormals.
    DenseExtremes,   // The same with -inf for NaN.
    LoneNan,         // Ties, and one NaN.
    Huge             // A few values near the largest that no sum overflows, which ruin a running sum.
};

constexpr std::array<std::string_view, 8> names(Pattern) {
    return {"ReLU-like",     "tie-heavy",     "all-negative", "sparse special",
            "dense special", "dense extreme", "lone NaN",     "huge"};
}

// The index-th value of a SplitMix64 stream. Tensors of 10^7 elements make the standard engines too slow.
constexpr uint64_t random_bits(uint64_t seed, uint64_t index) {
    uint64_t bits = seed * 0xd1342543de82ef95 + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

// Fills an x or dy of `problem` in its dtype. Its window size and divisor set how sparse and how huge the values are.
void fill_pattern(WritableBytes tensor, Pattern pattern, const Problem &problem, uint64_t seed);

}  // namespace pooltune::internal
