// What tells one general kernel from another. This header needs no Halide, so the runtime can include it.
#pragma once

#include <array>
#include <cstdint>

#include "problem/problem.h"

namespace pooltune::internal::general {

// A routine reads *sources*. Some also read an *extra* beside each source, or the *own* extra of each result.
enum class Routine : uint8_t {
    // Over the cells of a window.
    Max,
    Argmax,           // Its results' extras are positions.
    ArgmaxAgain,      // Of earlier winners, whose positions it adds to.
    ArgmaxUnordered,  // The same, where the winners' taps interleave.
    Sum,              // Multiplies each result by a weight. Integers are divided by it instead.
    Norm,             // Lp.
    PowerSum,         // The same before its root.
    Count,            // Of the cells that tie with the result's own y.
    // Over the windows that hold a cell.
    Share,  // Weights each source: the gradient of Sum.
    Route,  // Sums the sources whose saved position names this result: the gradient of Argmax.
    Match,  // Sums the sources whose y ties with the result's own x.
    Slope,  // The gradient of Norm, from the same extras as Match.
    // One element at a time.
    Convert,  // From f64 to an integer, it finishes a Sum.
    Power,
    Root,
    Divide,  // By the extra.
    Transpose,
};

constexpr std::array<std::string_view, 17> names(Routine) {
    return {"max",   "argmax", "argmax_again", "argmax_unordered", "sum",   "norm", "power_sum", "count",    "share",
            "route", "match",  "slope",        "convert",          "power", "root", "divide",    "transpose"};
}

constexpr bool finds_positions(Routine routine) {
    return routine >= Routine::Argmax && routine <= Routine::ArgmaxUnordered;
}

constexpr bool is_max(Routine routine) {
    return routine == Routine::Max || finds_positions(routine);
}

constexpr bool is_gradient(Routine routine) {
    return routine >= Routine::Share && routine <= Routine::Slope;
}

constexpr bool reads_own(Routine routine) {
    return routine == Routine::Count || routine == Routine::Match || routine == Routine::Slope;
}

// How a kernel finds a result's sources.
enum class Walk : uint8_t {
    // Gathers. Each computes a box of results whose windows are alike, in many lanes at once.
    List,    // A flat list of at most max_listed_taps, which costs least per tap.
    Loops,   // A loop over each axis of a window, which may have any size. Floats are summed in f64.
    Row,     // Global pooling, with lanes along each item.
    Column,  // Global pooling, with lanes across channels.
    Flat,    // One source for each result.
};

constexpr std::array<std::string_view, 5> names(Walk) {
    return {"list", "loops", "row", "column", "flat"};
}

struct Variant {
    Routine routine = Routine::Max;
    Walk walk = Walk::List;
    int bytes = 0;  // Of a position, of a sum of integers, or of what Transpose moves.
    int step = 1;   // Transpose: the side of a block. Gathers: the distance between lanes in the source.
    DataType from = DataType::F32, to = DataType::F32;
    int power = 0;       // Lp's p, if that is a constant.
    bool plain = false;  // Whether it ignores NaN, and leaves the hardware to report one. See runtime/nan_watch.h.

    bool operator==(const Variant &) const = default;
};

constexpr int max_constant_power = 3;
constexpr int max_listed_taps = 256;

// Only Walk::Loops and Transpose have 64-bit offsets. The taps of a list lie within this many elements, and so do the
// first taps of all of a call's results, and the results themselves.
constexpr int64_t max_listed_span = (1 << 30) - 1;

struct ListedTap {
    int32_t offset;  // From the first tap, in elements.
    int32_t position;
    float weight;
};

// Adding this many f32 terms in a row errs by at most 7.7e-6 of their magnitudes, which leaves room under 1e-5.
constexpr int max_plain_terms = 128;

// A listed sum of integers multiplies by a reciprocal, which rounded_product() makes exact for whole divisors up to
// this.
constexpr int max_listed_divisor = 2047;

// Row reductions keep this many partial results, and need a row to be at least as long.
constexpr int row_lanes = 32;

// Walk::Column takes this many channels at least, and a reduction at most so many of so many cells.
constexpr int column_lanes = 16, max_column_lanes = 2048, max_column_cells = 256;

constexpr int line_bytes = 64;

}  // namespace pooltune::internal::general
