// Prefetches, spread over a tile's stores. Those for the result matter most: they fetch the lines that a store has to
// own before it can retire, which the hardware does too late once a tensor leaves the L2 cache.
#include "generators/tuned/tile.h"
#include "generators/tuned/windows.h"

namespace pooltune::internal {

using Halide::Expr;

// The runs of the source that the run being defined is the first to need.
std::vector<Place> Tile::new_source_runs() const {
    constexpr int64_t most_per_axis = 4;
    const bool backward = is_backward(io_.spec.pass);
    std::vector<Place> runs(1);
    for (const int axis : free_axes_) {
        const Window &w = window(axis);
        const Expr cell = origin(axis) + cell_[axis];
        const Expr newest = w.adaptive ? first_tap(backward ? transposed(w) : w, cell + 1)
                            : backward ? (cell + constant(w.pad_begin)) / constant(w.stride)
                                       : cell * constant(w.stride) + constant(w.cell(0, w.kernel - 1));
        std::vector<Place> more;
        for (int back = 0; back < (backward ? 1 : std::min({w.stride, w.kernel, most_per_axis})); back++) {
            for (Place run : runs) {
                run[axis] = newest - back;
                more.push_back(run);
            }
        }
        runs = more;
    }
    return runs;
}

Halide::Tuple Tile::prefetching(Partial stored, const Expr &vector) const {
    const VectorRun run = vectors(tiling_.result);
    const int64_t per_line = line_elements(io_.spec.view.dtype);
    // Once for each cache line, where unrolling makes the test free.
    const auto starts_line = [&](int64_t step) {
        return vector % constant(is_packed(0) ? std::max<int64_t>(per_line / step, 1) : 1) == 0;
    };
    Place cells;
    for (const int axis : free_axes_) cells[axis] = origin(axis) + cell_[axis];
    const Expr written = tensor_index(run_start(false) + run.first_of(vector), cells, item_, false);
    stored.value = io_.prefetching(stored.value, io_.result.output_buffers()[0], written, starts_line(run.lanes));

    const Algorithm algorithm = io_.schedule.algorithm;
    if (algorithm == Algorithm::Broadcast || algorithm == Algorithm::Scatter) return stored.tuple();
    const int64_t step = ceil_div(tiling_.run(tiling_.source), run.vectors());
    const int64_t lines = std::clamp<int64_t>(ceil_div(step - per_line / 4, per_line), 1, 8);
    for (const Place &source_run : new_source_runs()) {
        for (int64_t line = 0; line < lines; line++) {
            const Expr along = run_start(true) + vector * constant(step) + constant(line * per_line);
            stored.value = io_.prefetching(stored.value, io_.source, tensor_index(along, source_run, item_, true),
                                           starts_line(step));
        }
    }
    return stored.tuple();
}

}  // namespace pooltune::internal
