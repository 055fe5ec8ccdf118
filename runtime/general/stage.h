// One gather over a tile: it cuts the tile into boxes whose windows are alike, and makes a call for each.
#pragma once

#include <vector>

#include "runtime/general/axis.h"
#include "runtime/general/code.h"

namespace pooltune::internal::general {

// Lanes fewer than this leave too much of a vector idle.
constexpr int64_t min_lanes = 8;
// With this many, each cell is a stream of its own to a prefetcher.
constexpr int64_t long_cell = 256;

class Stage {
public:
    using Axes = std::array<Axis, max_rank>;

    // A call that run() would make, with its blocks counted from address zero.
    struct Call {
        const Code *code;
        Block source, result;
        Stencil stencil;

        void run(const Block &sources, const Block &results) const;
    };

    Stage(const Axes &axes, const Work &work, const Code &code);

    const Axes &axes() const { return axes_; }
    int result_bytes() const { return element_bytes(code_.variant().to); }
    Box sources(const Box &results) const;
    Extents most_sources(const Extents &results) const;
    int64_t table_bytes(const Extents &results) const;
    // `in_rows` says whether the lanes of one cell are followed by those of the next.
    double cycles(const Extents &results, bool in_rows) const;

    // `source` holds sources(results). `scratch` has room for table_bytes().
    void run(const Block &source, const Box &results, const Block &result, std::byte *scratch) const;
    // The same for blocks that have no address yet. The stage must need no tables.
    std::vector<Call> record(const Block &source, const Box &results, const Block &result) const;

private:
    // `count` results along one axis that have the same taps, at even distances.
    struct Run {
        int64_t first, count;
        int64_t result_step, source_step;
        Reach reach;
    };

    struct Tile {
        Box sources, results;
        std::array<const double *, max_rank> weights;  // For a Share: those of `sources`.
        std::vector<Call> *record;                     // If there is one, calls go there instead.
    };

    bool merges_neighbours() const;
    bool has_weight_table(int axis) const;
    int64_t weights_in_scratch(int axis, const Extents &results) const;
    const Code *code_along_rows(int64_t lanes, int64_t columns) const;
    template <class Visit>
    void for_each_run(int axis, Range results, int64_t longest_step, const Visit &visit) const;
    void gather(const Tile &tile, int axis, const Block &source, const Stencil &stencil, const Block &result) const;

    Axes axes_;
    Code code_;
    std::optional<Code> stepped_;  // For lanes along rows at stride 2.
    std::optional<Code> columns_;  // For long windows along one axis.
    double taps_ = 1;
    std::array<std::vector<double>, max_rank> all_weights_;  // Only where even one result needs too many for scratch.
};

// What one result costs a gather beside its taps, counted in taps.
constexpr double result_overhead = 2;

}  // namespace pooltune::internal::general
