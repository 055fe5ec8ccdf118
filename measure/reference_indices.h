// The oracle for what reads or writes a caller's indices: unpooling, and the conversion of saved positions.
#pragma once

#include "measure/expected.h"

namespace pooltune::internal {

// `source` is x, or in a backward pass dy. An index outside its plane is skipped, as on a GPU.
Expected reference_unpool(const Problem &problem, Pass pass, Bytes source, std::span<const int64_t> indices);
// For each output of max, the index of the cell that its position names.
std::vector<int64_t> reference_indices(const Problem &problem, std::span<const uint32_t> positions);

enum class Scatter {
    Pooled,    // Each stays in its own part of the plane, as those from pooling do.
    Anywhere,  // In its plane.
    Crowded    // On a few cells, so that most are duplicates.
};

// For each element of unpool's x.
std::vector<int64_t> random_indices(const Problem &problem, Scatter scatter, uint64_t seed);

// In the problem's index_type.
std::vector<std::byte> pack_indices(const Problem &problem, std::span<const int64_t> indices);

}  // namespace pooltune::internal
