// The inner loops that convert between saved positions and indices. Each takes a *run*: consecutive elements of y.
#pragma once

#include "runtime/indices/loops.h"
#include "runtime/regions.h"

namespace pooltune::internal {

// Axes are in the order that indices count them, fastest first.
struct IndexAxis {
    int64_t length = 1, dilation = 1;
    int64_t position_step = 0;  // From one tap to the next.
};

struct Numbering {
    std::array<IndexAxis, max_rank> axes{};
    int64_t cells = 1;
    TapOffsets offsets;
};

// Where an output's window lies. T is a number, or a column of them for the elements of a run.
template <template <class> class T>
struct Placement {
    T<uint64_t> origin{};  // The index that its first tap would have, padding or not.
    T<uint64_t> plane{};   // Its plane's first index.
    std::array<T<uint32_t>, max_rank> start{}, taps{};
};

template <class Number>
using Column = std::vector<Number>;

// Element i's placement is `shift` plus entry i of `table`.
struct ConversionRun {
    const Numbering *numbering;
    const Placement<Column> *table;
    Placement<std::type_identity_t> shift;
    const std::byte *source;
    std::byte *result;
};

// Converts elements `begin` to `end`, and returns whether each index lay in its window.
using Convert = bool (*)(const ConversionRun *run, int64_t begin, int64_t end);
Convert choose_convert(const Problem &problem, Conversion conversion, Target target);

}  // namespace pooltune::internal
