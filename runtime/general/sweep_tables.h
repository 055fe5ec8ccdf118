// The geometry of a pass in the form that a sweep reads. generators/general/sweep_list.h describes the entries.
#pragma once

#include <optional>
#include <vector>

#include "generators/general/sweep_list.h"
#include "runtime/general/stage.h"

namespace pooltune::internal::general {

// The sources along the width that period 0 reads: `count` of them from `first` on.
struct Reads {
    int64_t first, count;

    static Reads of(const Window &window, bool backward);
};

// Each `of` returns nothing if a table would take too long to make.
struct SweptColumns {
    std::vector<int32_t> table;
    std::vector<int32_t> kinds;  // Where each step's entry starts. Those of the interior share one.

    static std::optional<SweptColumns> of(const Axis &axis, const SweepVariant &variant, int64_t channels);
};

struct SweptRows {
    std::vector<SweptLine> lines;
    std::vector<SweptRow> lists;

    static std::optional<SweptRows> of(const Stage::Axes &axes, const SweepVariant &variant, const Extents &sources);

    const SweptRow *list(const SweptLine &line) const { return &lists[line.list / words(sizeof(SweptRow))]; }
};

}  // namespace pooltune::internal::general
