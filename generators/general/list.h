// The general kernels, which take geometry as data. This header needs no Halide, so the runtime can include it.
//
// The list is whole only for f32's max and average, and for f64's loops. The runtime computes whatever else is missing
// from it in a wider type or in several steps, so the other entries are there for speed.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "generators/general/variant.h"
#include "problem/target.h"

namespace pooltune::internal::general {

// Calls add(variant) for each. A plain variant follows its exact twin.
template <class Add>
constexpr void list_variants(const Add &add) {
    using enum Routine;
    using enum Walk;
    using enum DataType;
    const auto in = [&](DataType from, DataType to, std::initializer_list<Variant> some) {
        for (Variant variant : some) {
            variant.from = from;
            variant.to = to;
            add(variant);
        }
    };
    const auto lp = [](Routine routine, Walk walk, int p) {
        return Variant{.routine = routine, .walk = walk, .power = p};
    };

    for (Variant twin : std::initializer_list<Variant>{{Max},
                                                       {Max, List, 0, 2},
                                                       {Argmax, List, 1},
                                                       {Argmax, List, 1, 2},
                                                       {Argmax, Loops, 4},
                                                       {ArgmaxAgain, List, 1},
                                                       {Max, Row},
                                                       {Max, Column},
                                                       {Argmax, Column, 4},
                                                       {Argmax, Row, 1},
                                                       {Argmax, Row, 2}}) {
        add(twin);
        twin.plain = true;
        add(twin);
    }
    in(F32, F32, {{Sum, List, 0, 2}, {Share}, {Route, List, 1}, {ArgmaxAgain, Loops, 2}, {ArgmaxAgain, Loops, 4}});
    in(F32, F32,
       {{Match}, lp(Slope, List, 0), lp(Slope, List, 2), lp(Slope, List, 3), lp(Slope, Row, 0), lp(Slope, Row, 3)});
    in(F32, F32, {{Sum, Column}, {Count, Column}, lp(PowerSum, Column, 3)});
    in(F32, F32, {{Share, Column}, {Match, Column}, lp(Slope, Column, 2), lp(Slope, Column, 3)});
    for (const int p : {1, 3}) in(F32, F32, {lp(PowerSum, List, p), lp(PowerSum, Row, p)});
    in(F64, F64, {{Max}, {Argmax, List, 1}, {Argmax, Loops, 4}, {Max, Row}});
    in(F64, F64, {{Match, Loops}, lp(Slope, Loops, 0), lp(Slope, Loops, 2)});
    for (const DataType type : {F32, F64}) {
        in(type, type,
           {{Max, Loops},
            {Argmax, Loops, 1},
            {Argmax, Loops, 2},
            {ArgmaxUnordered, Loops, 4},
            {Sum, Loops},
            {Share, Loops}});
        in(type, type, {{Count, Loops}, {Count, Row}, {Divide, Flat}, lp(Slope, Row, 2)});
        for (const int p : {0, 1, 2, 3}) in(type, type, {lp(Power, Flat, p)});
        for (const int p : {0, 2}) in(type, type, {lp(Root, Flat, p)});
    }
    for (const DataType type : {F32, F64, F16, BF16}) {
        in(type, type, {{Sum}, lp(Norm, List, 2), {Sum, Row}, lp(Norm, Row, 2), {Share, Row}, {Match, Row}});
    }
    for (const DataType type : {F16, BF16}) {
        in(type, type, {{Share}, {Route, List, 1}, {Match}});
        in(type, F32, {{Sum}, {Sum, Column}, lp(Norm, List, 2), {Argmax, Loops, 4}});
        in(F32, type, {{Sum}});
    }
    for (const DataType type : {I8, U8}) {
        in(type, type, {{Sum, List, 2}, {Sum, Loops, 4}, {Sum, Loops, 8}, {Sum, Row, 4}});
        in(type, F64, {{Sum, List, 2}});
        in(F64, type, {{Convert, Flat}});
    }
    for (const DataType type : {F16, BF16, I8, U8}) {
        in(type, type, {{Max}, {Argmax, List, 1}, {Max, Row}});
        in(type, F32, {{Convert, Flat}});
        in(F32, type, {{Convert, Flat}});
    }
    in(F32, F64, {{Convert, Flat}});
    in(F64, F32, {{Convert, Flat}});
    // Larger blocks first.
    for (const int side : {16, 8, 1}) add({Transpose, Flat, 1, side});
    for (const int side : {16, 8, 1}) add({Transpose, Flat, 2, side});
    for (const int side : {16, 8, 4, 1}) add({Transpose, Flat, 4, side});
    for (const int side : {4, 1}) add({Transpose, Flat, 8, side});
}

constexpr size_t count_variants() {
    size_t count = 0;
    list_variants([&](Variant /*variant*/) { count++; });
    return count;
}

inline constexpr auto variants = [] {
    std::array<Variant, count_variants()> all;
    size_t next = 0;
    list_variants([&](Variant variant) { all[next++] = variant; });
    return all;
}();

// The size of `variants` if it is not there.
constexpr size_t index_of(Variant variant) {
    return std::ranges::find(variants, variant) - variants.begin();
}

// Whether pooling in `dtype` may call this kernel. A build for only some types needs no others.
constexpr bool serves(Variant variant, DataType dtype) {
    using enum DataType;
    if (variant.routine == Routine::Transpose) return variant.bytes < 8 || !is_integer(dtype);
    for (const DataType side : {variant.from, variant.to}) {
        if (element_bytes(side) < 4) return side == dtype;
    }
    if (dtype == F64) return variant.from == F64 && variant.to == F64;
    if (is_integer(dtype))
        return variant.from == F32 ? is_max(variant.routine)
                                   : variant == Variant{Routine::Sum, Walk::List, 0, 1, F64, F64};
    return variant.from == F32 || variant.to == F32 || variant.routine == Routine::Match ||
           variant.routine == Routine::Slope;
}

// The lanes that a kernel works on at once, where a register holds `floats` of f32.
constexpr int register_lanes(Variant variant, int floats) {
    if (variant.from == DataType::F64) return floats / 2;
    if (!is_integer(variant.from) || variant.walk == Walk::Flat) return floats;
    return std::min(4 * floats / (variant.routine == Routine::Sum ? variant.bytes : 1), 32);
}

// What a gather keeps in registers: four vectors, which share the loops' overhead and hide each other's latency.
// Narrow lanes make up the number with *copies*, which are evenly spaced results that have the same taps.
struct Shape {
    int lanes = 0, copies = 0;
};

// A kernel is built for each of these that has any lanes, so the rare variants make do with fewer. Wider comes first.
using Shapes = std::array<Shape, 5>;

constexpr Shapes shapes(Variant variant, Target target) {
    using enum Routine;
    const auto only_if = [](bool wanted, Shape shape) { return wanted ? shape : Shape{}; };
    const Routine routine = variant.routine;
    const int vector = register_lanes(variant, native_lanes(target));
    const bool is_f32 = variant.from == DataType::F32 && variant.to == DataType::F32;
    const bool is_core = is_f32 && (routine <= Sum || routine == Share || routine == Route);
    // Machines without AVX2 are too rare to repay the time to compile everything.
    const bool is_sparing = target == Target::X86_64 && !is_core;
    const bool has_halves = element_bytes(variant.from) == 2 || element_bytes(variant.to) == 2;
    if (is_sparing && has_halves && routine != Convert) return {};

    if (variant.walk == Walk::Column) return {only_if(!is_sparing, {column_lanes, 1})};
    const bool is_costly = (routine == Slope || routine == Power || routine == Root) && variant.power == 0;
    const bool is_scalar = (is_costly && variant.from == DataType::F64) || (routine == Sum && variant.bytes == 8);
    if (is_scalar || routine == Transpose || (variant.walk == Walk::Row && !is_gradient(routine))) return {{{1, 1}}};
    if (is_costly) return {{{vector, 1}, {1, 1}}};
    if (variant.walk == Walk::Row) {
        return {{only_if(is_f32 && !is_sparing && 4 * vector < line_bytes, {2 * vector, 1}),
                 {vector, 1},
                 only_if(is_core && vector > 4, {4, 1}),
                 {1, 1}}};
    }
    if (variant.walk == Walk::Flat) return {{{2 * vector, 1}, {1, 1}}};

    const bool in_trees = variant.bytes == 4 && (routine == Argmax || routine == ArgmaxUnordered);
    const bool is_common = !is_sparing && (variant.walk == Walk::List || in_trees || (!is_core && !is_max(routine)));
    const bool is_dense = variant.step == 1;
    const bool narrows = is_common && variant.walk == Walk::List;
    const int half = vector > 16 ? 16 : 8;
    const int quarter = vector > 16 ? 8 : 4;
    return {only_if(is_dense && is_common, {4 * vector, 1}), Shape{vector, 4},
            only_if(narrows && vector > half, {half, 4}),
            only_if(narrows && vector > quarter && is_dense && (is_core || quarter == 8), {quarter, 4}),
            only_if(is_dense, {1, is_core ? 4 : 1})};
}

// The most copies that any shape has, and the lanes that a gather with a step needs on any target.
constexpr int max_copies = 4;
constexpr int min_stepped_lanes = 8;

}  // namespace pooltune::internal::general
