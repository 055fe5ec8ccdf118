// The oracle: pooling as plain loops over a Problem. It shares no geometry code with the kernels and knows nothing of
// View, so it checks the folding of axes too. Tensors are in the problem's layout.
#pragma once

#include <span>
#include <vector>

#include "problem/problem.h"

namespace pooltune::internal {

struct Expected {
    std::vector<float> values;
    // A result is right if it has its value's bits, or differs by less than its tolerance, or if both are NaN. So 0
    // demands the bits, and the smallest denormal admits just the other zero.
    std::vector<float> tolerances;
    std::vector<uint32_t> positions;  // For max forward: the winning taps.
};

Expected reference_forward(const Problem &problem, std::span<const float> x);
// For max, `positions` holds a tap inside the input for each output. Avg ignores it.
Expected reference_backward(const Problem &problem, std::span<const float> dy, std::span<const uint32_t> positions);

// For each output, one of its taps that lie inside the input, whether or not any x would make that tap win.
std::vector<uint32_t> random_positions(const Problem &problem, uint64_t seed);

// The index of the first wrong result, or -1.
int64_t first_wrong(const Expected &expected, std::span<const float> results);

}  // namespace pooltune::internal
