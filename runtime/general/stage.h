// One gather over a tile: its tables, and its calls.
#pragma once

#include <vector>

#include "runtime/general/axis.h"
#include "runtime/general/code.h"

namespace pooltune::internal::general {

// Lanes fewer than this leave too much of a vector idle.
constexpr int64_t min_lanes = 8;

class Stage {
public:
    using Axes = std::array<Axis, max_rank>;

    Stage(const Axes &axes, Target target, Variant variant);

    const Axes &axes() const { return axes_; }
    Box sources(const Box &results) const;
    Extents most_sources(const Extents &results) const;
    int64_t table_bytes(const Extents &results) const;
    double cycles(const Extents &results) const;
    // Whether neighbours along the width can share a vector, given that rows of `lanes` lanes are contiguous.
    bool can_follow_rows(int64_t lanes) const;

    // `source` holds sources(results). `scratch` has room for table_bytes().
    void run(const Block &source, const Box &results, const Block &result, std::byte *scratch) const;

private:
    bool weights_sources() const;
    int64_t weights_in_scratch(int axis, const Extents &results) const;
    Tables fill_tables(const Box &results, std::byte *scratch) const;

    Axes axes_;
    Routine routine_;
    Code code_;
    double taps_ = 1;
    std::array<std::vector<float>, max_rank> all_weights_;  // Only where even one result needs too many for scratch.
};

// What one result costs a gather beside its taps, counted in taps.
constexpr double result_overhead = 3;

}  // namespace pooltune::internal::general
