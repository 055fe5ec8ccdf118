// The general kernels, which take geometry as data. This header needs no Halide, so the runtime can include it.
#pragma once

#include <array>
#include <cstdint>

#include "problem/names.h"

namespace pooltune::internal::general {

enum class Routine {
    // Gathers. Each result joins the cells that three tables of Taps name, in many lanes at once.
    Max,
    Argmax,
    ArgmaxAgain,      // Of earlier winners, whose positions it adds to.
    ArgmaxUnordered,  // The same, where the winners' taps interleave.
    Sum,              // Weights each result.
    PreciseSum,       // The same in f64, for more than max_plain_terms.
    Share,            // Weights each source: the gradient of Sum.
    PreciseShare,
    Route,  // Sums the sources whose saved position names this result: the gradient of Argmax.
    // Reductions of whole rows, along the row.
    RowMax,
    RowArgmax,
    RowSum,
    // Data movement.
    RowFill,
    Transpose,
};

constexpr std::array<std::string_view, 14> names(Routine) {
    return {"max",           "argmax", "argmax_again", "argmax_unordered", "sum",     "precise_sum", "share",
            "precise_share", "route",  "row_max",      "row_argmax",       "row_sum", "row_fill",    "transpose"};
}

struct Variant {
    Routine routine = Routine::Max;
    int bytes = 0;  // Of a position if it has them, or of what Transpose moves.
    int step = 1;   // Transpose: the side of a block. Gathers: the distance between lanes in the source.

    bool operator==(const Variant &) const = default;
};

constexpr auto variants = [] {
    using enum Routine;
    return std::to_array<Variant>({
        {Max},
        {Argmax, 1},
        {Argmax, 2},
        {Argmax, 4},
        {ArgmaxAgain, 1},
        {ArgmaxAgain, 2},
        {ArgmaxAgain, 4},
        {ArgmaxUnordered, 4},
        {Sum},
        {PreciseSum},
        {Share},
        {PreciseShare},
        {Route, 1},
        {RowMax},
        {RowArgmax, 1},
        {RowArgmax, 2},
        {RowSum},
        {RowFill},
        {Transpose, 1, 16},
        {Transpose, 1, 8},
        {Transpose, 1, 1},
        {Transpose, 2, 8},
        {Transpose, 2, 1},
        {Transpose, 4, 16},
        {Transpose, 4, 8},
        {Transpose, 4, 4},
        {Transpose, 4, 1},
    });
}();

// What one result reads along one axis: `count` cells from `first` on, the first of them at `position`.
struct Taps {
    int32_t first, count, position;
};

constexpr int taps_fields = sizeof(Taps) / sizeof(int32_t);

// From one tap to the next along one axis.
struct Step {
    int32_t cells, position;
};

// Adding this many f32 terms in a row errs by at most 7.7e-6 of their magnitudes, which leaves room under 1e-5.
constexpr int max_plain_terms = 128;

// Row reductions keep this many partial results, and need a row to be at least as long.
constexpr int row_lanes = 32;

}  // namespace pooltune::internal::general
