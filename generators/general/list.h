// The general kernels, which take geometry as data. This header needs no Halide, so the runtime can include it.
#pragma once

#include <array>
#include <cstdint>

#include "problem/target.h"

namespace pooltune::internal::general {

enum class Routine {
    // Gathers. Each computes a box of results whose windows are alike, in many lanes at once.
    Max,
    LongMax,  // For more than max_listed_taps.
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

constexpr std::array<std::string_view, 15> names(Routine) {
    return {"max",     "long_max",    "argmax",  "argmax_again",  "argmax_unordered",
            "sum",     "precise_sum", "share",   "precise_share", "route",
            "row_max", "row_argmax",  "row_sum", "row_fill",      "transpose"};
}

struct Variant {
    Routine routine = Routine::Max;
    int bytes = 0;       // Of a position if it has them, or of what Transpose moves.
    int step = 1;        // Transpose: the side of a block. Gathers: the distance between lanes in the source.
    bool plain = false;  // Whether it ignores NaN, and leaves the hardware to report one. See runtime/nan_watch.h.

    bool operator==(const Variant &) const = default;
};

constexpr auto variants = [] {
    using enum Routine;
    return std::to_array<Variant>({
        {Max},
        {Max, 0, 2},
        {LongMax},
        {Argmax, 1},
        {Argmax, 1, 2},
        {Argmax, 2},
        {Argmax, 4},
        {ArgmaxAgain, 1},
        {ArgmaxAgain, 2},
        {ArgmaxAgain, 4},
        {ArgmaxUnordered, 4},
        {Sum},
        {Sum, 0, 2},
        {PreciseSum},
        {Share},
        {PreciseShare},
        {Route, 1},
        {RowMax},
        {RowArgmax, 1},
        {RowArgmax, 2},
        {RowSum},
        {Max, 0, 1, true},
        {Max, 0, 2, true},
        {Argmax, 1, 1, true},
        {Argmax, 1, 2, true},
        {Argmax, 4, 1, true},
        {ArgmaxAgain, 1, 1, true},
        {RowMax, 0, 1, true},
        {RowArgmax, 1, 1, true},
        {RowArgmax, 2, 1, true},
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

// The size of `variants` if it is not there.
constexpr size_t index_of(Variant variant) {
    size_t index = 0;
    while (index < variants.size() && variants[index] != variant) index++;
    return index;
}

constexpr bool has_plain_twin(Variant variant) {
    return !variant.plain && index_of({variant.routine, variant.bytes, variant.step, true}) < variants.size();
}

// Common gathers run through a flat list of taps, which costs least per tap. The rest loop over each axis of a window,
// so it may have any size.
constexpr bool lists_taps(Variant variant) {
    using enum Routine;
    return variant.bytes <= 1 && variant.routine != LongMax && variant.routine != PreciseSum &&
           variant.routine != PreciseShare;
}

constexpr int max_listed_taps = 256;

// Halide's indices are 32-bit, so a tap's offset from the first comes in two parts.
struct ListedTap {
    int32_t near, far;  // In elements, and in units of far_stride.
    int32_t position;
    float weight;
};

constexpr int far_stride = 1 << 30;

// What a gather keeps in registers: four vectors, which share the loops' overhead and hide each other's latency.
// Narrow lanes make up the number with *copies*, which are evenly spaced results that have the same taps.
struct Shape {
    int lanes = 0, copies = 0;
};

// A kernel is built for each of these that has any lanes, so the rare variants make do with fewer.
using Shapes = std::array<Shape, 5>;

constexpr Shapes shapes(Variant variant, Target target) {
    if (variant.routine > Routine::Route) return {{{1, 1}}};
    const int vector = native_lanes(target);
    const bool rare = !lists_taps(variant);
    const bool dense = variant.step == 1;
    const bool in_trees = variant.bytes == 4 && variant.routine != Routine::ArgmaxAgain;
    const auto only_if = [](bool wanted, Shape shape) { return wanted ? shape : Shape{}; };
    return {only_if(dense && (!rare || in_trees), {4 * vector, 1}), Shape{vector, 4},
            only_if(vector > 8 && !rare, {8, 4}), only_if(vector > 4 && dense && !rare, {4, 4}),
            only_if(dense, {1, 4})};
}

// The most copies that any shape has, and the lanes that a gather with a step needs on any target.
constexpr int max_copies = 4;
constexpr int min_stepped_lanes = 8;

// Adding this many f32 terms in a row errs by at most 7.7e-6 of their magnitudes, which leaves room under 1e-5.
constexpr int max_plain_terms = 128;

// Row reductions keep this many partial results, and need a row to be at least as long.
constexpr int row_lanes = 32;

}  // namespace pooltune::internal::general
