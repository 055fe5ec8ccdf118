// Where a timed call finds its tensors.
#pragma once

#include <array>

#include "problem/names.h"

namespace pooltune::internal {

// Warm reuses one set of tensors. Cold rotates through more sets than the last-level cache holds.
enum class Cache { Warm, Cold };

constexpr std::array<std::string_view, 2> names(Cache) {
    return {"warm", "cold"};
}

}  // namespace pooltune::internal
