// The memory that one call touches, and the checks on it that every device shares.
#pragma once

#include <array>
#include <span>

#include "pooltune/pooltune.h"
#include "problem/problem.h"

namespace pooltune::internal {

struct Region {
    const char *name = "";
    const void *start = nullptr;
    int64_t bytes = 0;  // 0 if the pass does not use it, and then `start` is null.
    int alignment = 1;
    bool written = false;

    uintptr_t address() const { return reinterpret_cast<uintptr_t>(start); }
};

// Between max's saved positions and the problem's kind of indices.
enum class Conversion { ToIndices, ToSaved };

// The source, result, saved, x and y of Tensors. Both functions throw Failure if one that is needed is null.
using CallTensors = std::array<Region, 5>;
CallTensors call_tensors(const Problem &problem, Pass pass, const pooltune_call &call);
// A conversion has only a source and a result.
CallTensors call_tensors(const Problem &problem, Conversion conversion, const pooltune_call &call, const void *indices);

// These throw Failure.
void check_aligned(const Region &region);
// Regions that are only read may overlap.
void check_apart(const Region &a, const Region &b);
// Both checks, on all of the regions.
void check_regions(std::span<const Region> regions);

}  // namespace pooltune::internal
