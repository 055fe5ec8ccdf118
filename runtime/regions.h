// The memory that one call touches, and the checks on it that every device shares.
#pragma once

#include <array>
#include <span>

#include "pooltune/pooltune.h"
#include "problem/problem.h"

namespace pooltune::internal {

struct Region {
    const char *name;
    const void *start;
    int64_t bytes;  // 0 if the pass does not use it.
    int alignment;

    uintptr_t address() const { return reinterpret_cast<uintptr_t>(start); }
};

// What the pass reads, what it writes, and the saved positions. Throws Failure if it needs one that is null.
using CallTensors = std::array<Region, 3>;
CallTensors call_tensors(const Problem &problem, Pass pass, const pooltune_call &call);

// These throw Failure.
void check_aligned(const Region &region);
void check_apart(const Region &a, const Region &b);
// Both checks, on all of the regions.
void check_regions(std::span<const Region> regions);

}  // namespace pooltune::internal
