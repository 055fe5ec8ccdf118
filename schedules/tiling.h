// How a schedule cuts one item's result into tiles. Generators, legality rules and the launch all read it from here.
#pragma once

#include "schedules/schedule.h"

namespace pooltune::internal {

// Axes 0 to 2 are the view's windows.
constexpr int channel_axis = max_rank;

// Cells along each spatial axis, counted from a tile's origin.
using Box = std::array<Range, max_rank>;

// One axis of the result. Tiles have one size, so the last is shifted inwards and overlaps the one before.
struct Cut {
    int64_t extent = 1, tile = 1;
    int64_t phase = 1;    // Origins are multiples of this: in backward, a tile's code depends on its place in a stride.
    bool stops = false;   // The last tile is not shifted, and skips what is past the end. So it fits any size.
    bool varies = false;  // If so, `extent` is that of one size, and unless it stops, no size is below one tile.

    bool is_whole() const { return tile == extent && !varies; }
    int64_t count() const { return ceil_div(extent, tile); }
    int64_t last_origin() const { return is_whole() ? 0 : round_up(extent, phase) - tile; }
    bool overlaps() const { return last_origin() % tile != 0; }
    // Where the axis varies, the steps that every tile has at every size.
    int64_t sure_steps() const { return stops ? 1 : tile / phase; }
    // Whether the last tile may still stick out of the result.
    bool is_ragged() const { return varies ? stops || phase > 1 : last_origin() + tile > extent; }
};

struct Tiling {
    Tiling(const KernelSpec &spec, const Schedule &schedule);

    // A *run* is what vectors are laid along: a tile's channels and its first `packed` spatial axes. Only the last of
    // those may be cut, so a run is contiguous in memory.
    int64_t pitch(const Box &box, int axis) const;
    int64_t run(const Box &box) const { return pitch(box, packed); }
    // How many steps `box` has along the axes outside the run.
    int64_t runs(const Box &box) const { return elements(box) / std::max<int64_t>(run(box), 1); }
    int64_t elements(const Box &box) const { return pitch(box, max_rank); }

    bool is_whole_image() const {
        return std::all_of(cuts.begin(), cuts.begin() + max_rank, [](const Cut &cut) { return cut.is_whole(); });
    }

    int packed;
    std::array<Cut, max_rank + 1> cuts;
    Box result{};
    Box source{};  // All of a whole axis; on a cut axis, what a tile reads, even if that is outside the tensor.
    // Threads share out the tiles along `split_axis`. The last part takes all that remain. If that axis varies,
    // each part is an equal share of however many tiles there are, and may be empty.
    int split_axis = 0;
    int64_t parts = 1;
};

// How Reduce goes through a window: row by row, and each row line by line.
struct ReduceShape {
    ReduceShape(const KernelSpec &spec, const Schedule &schedule);

    // Turns of the loop over `count` rows or lines. What they leave is unrolled.
    static int64_t turns(int64_t count, int64_t per_step) { return count / per_step > 1 ? count / per_step : 0; }

    int members;    // Windows that are worked on together.
    int64_t fold;   // Cells in a line.
    int64_t lines;  // Whole ones, in even the shortest row.
    bool has_tail;  // Whether a row may have cells past those.
    int64_t rows, lines_per_step, rows_per_step;
};

// The share of the source box along `axis` that a forward tile reads. Dilation and long strides leave holes.
double share_read(const KernelSpec &spec, const Tiling &tiling, int axis);

// What the first `tile` results along an axis read, even if that is outside the tensor.
Range tile_source(const Window &w, int64_t tile, Pass pass);

// See Cut::stops. Only scatter has loops over cells that can end early.
bool tiles_stop(const KernelSpec &spec, Algorithm algorithm, Lanes lanes, int axis);

// The fewest steps that any example has along a varying axis.
int64_t least_steps(const KernelSpec &spec, int axis);

// The axes that pool anything.
int pooled_rank(const View &view);

// The most outputs that read one cell of an adaptive problem.
int64_t adaptive_readers(const View &view);

// The bytes of the widest value that a lane holds, and how many of those fill one of the machine's vectors.
int lane_bytes(const KernelSpec &spec);
int machine_lanes(const KernelSpec &spec);

// Whether this is a backward pass in which a window sends something different through each tap.
inline bool sends_by_tap(const KernelSpec &spec) {
    return is_backward(spec.pass) && spec.view.op != Op::Avg;
}

// Whether Lp's powers are more than products and square roots.
inline bool takes_logarithms(const KernelSpec &spec) {
    return spec.view.op == Op::Lp && spec.view.p != 1 && spec.view.p != 2;
}

constexpr int64_t line_elements(DataType dtype) {  // In a cache line.
    return 64 / element_bytes(dtype);
}

// Whether Staged builds a wide window on its one axis from shorter spans, each kept in scratch memory.
bool doubles_in_scratch(const KernelSpec &spec, const Schedule &schedule);

bool can_start_across(const KernelSpec &spec, Algorithm algorithm, Lanes lanes);

// Whether strided taps along rows can be picked out of a few loads for each vector of results.
bool loads_by_phase(const KernelSpec &spec, const Schedule &schedule);
// Whether max backward copies each output along the rows to the cells that it covers, before it tests positions.
bool copies_outputs(const KernelSpec &spec, const Schedule &schedule);
// Whether scatter adds straight into the result, instead of into a tile in scratch memory.
bool scatters_in_place(const KernelSpec &spec, const Schedule &schedule);
// Whether it works out the targets of a tile's runs along one more axis together, instead of run by run.
bool scatters_by_slabs(const Tiling &tiling, int group);
// See VectorRun::weave. It is for the vectors of results.
int weave(const KernelSpec &spec, const Schedule &schedule);

// Whether two registers take the even and the odd channels of bf16, so that one instruction widens each.
bool splits_pairs(const KernelSpec &spec, const Schedule &schedule);

// The order in which Separable and Staged pool the axes.
std::vector<int> axis_order(const KernelSpec &spec, const Schedule &schedule);

// What Separable and Staged write out along one axis.
struct UnrolledAxis {
    UnrolledAxis(const KernelSpec &spec, const Tiling &tiling, int axis);

    bool spreads, doubles;
    int64_t kernel;  // The most cells or outputs that one result reads.
    int64_t taps;    // The joins for each result.
    int64_t line;    // The results in each turn of Staged's loop, unless the axis is along the lanes.
};

// The vectors of a run of `box` that they write out.
int64_t unrolled_vectors(const Tiling &tiling, const Schedule &schedule, const Box &box);
// The tests for one row of an adaptive max's gradient.
int64_t adaptive_tests(const View &view);

// Whether a window along the lanes is built from shorter spans rather than tap by tap.
inline bool uses_doubling(const Window &w) {
    return !w.adaptive && w.kernel > std::max<int64_t>(3, 2 * w.stride);
}

}  // namespace pooltune::internal
