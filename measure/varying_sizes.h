// The sizes at which kernels for a layer with `any` are verified, beside its examples.
#pragma once

#include "problem/request.h"

namespace pooltune::internal {

// Each is valid, and has one length for each `any`.
struct VaryingSizes {
    std::vector<int64_t> covering;              // Small, but not below any schedule's tile.
    std::vector<std::vector<int64_t>> larger;   // Just past that, in each phase of the stride.
    std::vector<std::vector<int64_t>> smaller;  // Along one axis: the least, exactly one tile, and just past one.
};

VaryingSizes sizes_to_verify(const Request &request);

}  // namespace pooltune::internal
