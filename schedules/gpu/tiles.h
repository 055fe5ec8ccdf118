// How a schedule shares a sliding window's results among blocks and threads. The generator, the legality rules and the
// estimate all read it from here.
#pragma once

#include "schedules/tiling.h"

namespace pooltune::internal::gpu {

// The view's three windows come first, then channel_axis.
constexpr int item_axis = channel_axis + 1;
constexpr int axes = item_axis + 1;
inline constexpr std::array<int, axes> memory_order{channel_axis, 0, 1, 2, item_axis};

using Extents = std::array<int64_t, axes>;
using Ranges = std::array<Range, axes>;

int64_t volume(const Extents &extents);
Extents sizes(const Ranges &ranges);

// One trip from memory through registers and back. Each thread loads `source`, pools it, and stores a `tile`.
struct Step {
    std::array<bool, axes> pools{};
    Extents region{};   // The results of all its threads.
    Extents tile{};     // Those of one thread.
    Extents advance{};  // Between the sources of neighbouring threads.
    Ranges source{};    // Whole vectors, counted from a thread's place in the source.
    Ranges inputs{};    // Where reads_xy(), whole vectors of x, counted from its place in the result.
    int load_width = 1, store_width = 1;
    // With Phases::Apart, this many neighbours along the innermost axis have one cell each and the same source.
    int64_t phases = 1;

    int64_t count(int axis) const { return ceil_div(region[axis], tile[axis]); }
    int64_t threads() const;
};

// Separable is one step over the whole result. Staged cuts the result into blocks, and takes two steps in each: along
// the innermost axis into shared memory, and then along the others.
struct Tiles {
    Tiles(const KernelSpec &spec, const Schedule &schedule);

    int64_t count(int axis) const { return ceil_div(result[axis], block[axis]); }
    int64_t blocks_per_group() const { return count(0) * count(1) * count(2) * count(channel_axis); }

    int vector_axis;
    Extents source{}, result{};  // The tensors.
    Extents block{}, advance{};  // A block's results, and the distance between neighbouring blocks' sources.
    Ranges shared{};             // Counted from a block's results along the innermost axis, else from its source.
    int64_t shared_bytes = 0;
    std::vector<Step> steps;
};

// Whether a tile's windows along one axis share their partial results, by van Herk's method, since that saves joins.
bool shares_spans(const Window &w, int64_t tile, Pass pass);

// Where sends_by_tap(), a thread tests each of a tile's cells against this many outputs in each row of its source.
inline int64_t outputs_in_reach(const Window &w) {
    return ceil_div(w.reach(), w.stride);
}

// Whether it goes through its source's rows in a loop, because unrolling them would be too much code.
bool loops_over_rows(const KernelSpec &spec, const Step &step);

// What a step's thread does, in operations on single values.
struct Work {
    int64_t joins = 0;      // Executed.
    int64_t code = 0;       // Written out, loads included.
    int64_t registers = 0;  // Live at once.
};
Work work(const KernelSpec &spec, const Step &step);

}  // namespace pooltune::internal::gpu
