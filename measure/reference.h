// The oracle: pooling as plain loops over a Problem. It shares no geometry code with the kernels and knows nothing of
// View, so it checks the folding of axes too. Tensors are in the problem's layout.
#pragma once

#include "measure/expected.h"

namespace pooltune::internal {

// For max, avg and lp. Unpool is in reference_indices.h.
Expected reference_forward(const Problem &problem, Bytes x);
// For max, `positions` holds a tap inside the input for each output. Avg ignores it.
Expected reference_backward(const Problem &problem, Bytes dy, std::span<const uint32_t> positions);
// For max and lp.
Expected reference_backward_from_xy(const Problem &problem, Bytes dy, Bytes x, Bytes y);

// For each output, one of its taps that lie inside the input, whether or not any x would make that tap win.
std::vector<uint32_t> random_positions(const Problem &problem, uint64_t seed);

}  // namespace pooltune::internal
