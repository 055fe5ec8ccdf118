// Axes whose length is known only when the kernel runs. Each limit also has a constant bound that holds at every size,
// so that only the cells near a tile's ends are ever tested.
#include "generators/tuned/tile.h"

namespace pooltune::internal {

using Halide::Expr;

Expr Tile::slide(int axis) const {
    return window(axis).varies == Varies::LengthAndPad ? io_.axes[axis].pad_begin : 0;
}

Expr Tile::varying_steps(int axis) const {
    if (!is_backward(io_.spec.pass)) return io_.axes[axis].outputs;
    const int64_t stride = window(axis).stride;
    return (io_.axes[axis].length + slide(axis) + constant(stride - 1)) / constant(stride);
}

Expr Tile::first_output(int axis) const {
    const Cut &cut = tiling_.cuts[axis];
    const Expr steps = constant(cut.tile / cut.phase);
    return cut.stops ? tile_[axis] * steps : min(usually(axis, tile_[axis] * steps), varying_steps(axis) - steps);
}

Expr Tile::first_cell(int axis) const {
    return first_output(axis) * constant(window(axis).stride) - slide(axis);
}

// Every window has a real cell, and so has every stride that backward covers, but for those in a begin pad.
Tile::Limits Tile::real_cells(int axis) const {
    const Window &w = window(axis);
    const int64_t latest_begin = w.varies == Varies::LengthAndPad ? w.reach() - 1 : 0;
    const int64_t last_step = tiling_.cuts[axis].sure_steps() - 1;
    const int64_t earliest_last = is_backward(io_.spec.pass) ? last_step * w.stride : w.cell(last_step, 0);
    return {min(-first_cell(axis), constant(latest_begin)),
            max(io_.axes[axis].length - first_cell(axis), constant(earliest_last + 1))};
}

// The outputs stop no sooner than they would with no end pad.
Tile::Limits Tile::real_sources(int axis) const {
    if (!is_backward(io_.spec.pass)) return real_cells(axis);
    const Window &w = window(axis);
    const int64_t earliest_end =
        tiling_.cuts[axis].sure_steps() + ceil_div(w.pad_begin + 2 - w.reach() - w.stride, w.stride);
    return {min(-first_output(axis), 0), max(io_.axes[axis].outputs - first_output(axis), constant(earliest_end))};
}

Halide::Range Tile::varying_tiles(int axis) const {
    const Cut &cut = tiling_.cuts[axis];
    const Expr steps = constant(cut.tile / cut.phase);
    const Expr count = (varying_steps(axis) + steps - 1) / steps;
    if (axis != tiling_.split_axis) return {0, count};
    // Only tiles that are not shifted are shared out, so the last part has both of those that overlap.
    const Expr shared = Halide::cast<int64_t>(cut.stops ? count : varying_steps(axis) / steps);
    const auto first_of = [&](const Expr &part) { return Halide::cast<int>(shared * part / constant(tiling_.parts)); };
    const Expr begin = first_of(io_.part_begin);
    return {begin, select(io_.part_end < constant(tiling_.parts), first_of(io_.part_end), count) - begin};
}

}  // namespace pooltune::internal
