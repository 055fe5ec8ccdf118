// Every operator's sliding forward passes, and average backward, one axis after another.

#include "generators/tuned/axis_pool.h"
#include "generators/tuned/windows.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

// As axis_share(), for an axis that varies. `output` counts from the tile's first.
Expr varying_share(const Tile &tile, int axis, const Expr &output) {
    const Window &w = tile.window(axis);
    const Axis &sizes = tile.io().axes[axis];
    const View &view = tile.io().spec.view;
    const bool padded = view.divisor == Divisor::Padded;
    const Expr start = first_tap(w, output);
    const Tile::Limits real = tile.real_cells(axis);
    const Expr begin = padded ? real.begin - max(sizes.pad_begin, 0) : real.begin;
    const Expr end = padded ? real.end + max(sizes.pad_end, 0) : real.end;
    const auto taps_before = [&](const Expr &cell) {
        return lane_quotient(clamp(cell - start, 0, constant(w.reach())) + constant(w.dilation - 1), w.dilation);
    };
    const Expr taps = max(taps_before(end) - taps_before(begin), 1);
    return select(start < begin || start + constant(w.reach()) > end, share_of(view, taps),
                  tile.usually(axis, share_of(view, constant(w.kernel))));
}

// The share of the point being defined in a field of outputs over `box`.
Expr share(const Tile &tile, const Box &box) {
    const KernelSpec &spec = tile.io().spec;
    return window_share(spec.view, [&](int axis) {
        const Expr origin = is_backward(spec.pass) ? tile.source_origin(axis) : tile.origin(axis);
        const Expr output = origin + tile.coordinate(box, axis);
        const auto usually = [&](const Expr &full) {
            return tile.tiling().cuts[axis].is_whole() ? full : tile.usually(axis, full);
        };
        return tile.window(axis).is_fixed() ? axis_share(spec.view, axis, output, usually)
                                            : varying_share(tile, axis, tile.coordinate(box, axis));
    });
}

// No real winner comes before the first real tap, so raising a position to this corrects a win by padding.
Expr first_real_position(const Tile &tile, const Box &box) {
    Expr position = 0;
    bool padding_competes = false;
    for (int axis = 0; axis < max_rank; axis++) {
        const Window &w = tile.window(axis);
        if (w.pad_begin == 0 && w.varies != Varies::LengthAndPad) continue;
        padding_competes = padding_competes || tile.is_packed(axis) || w.dilation > 1;
        const Expr start =
            (tile.origin(axis) + tile.coordinate(box, axis)) * constant(w.stride) - tile.io().axes[axis].pad_begin;
        const Expr short_by =
            max(constant(w.dilation - 1) - start, tile.tiling().cuts[axis].is_whole() ? 0 : tile.usually(axis, 0));
        position += lane_quotient(short_by, w.dilation) * constant(radix(tile.io().spec.view, axis));
    }
    return Halide::cast(tile.io().position_type(), padding_competes ? position : 0);
}

Field transpose_axis(Tile &tile, const Field &field, int axis) {
    const Window &w = tile.window(axis);
    return w.stride > 1 ? spread_axis(tile, field, axis, false) : pool_axis(tile, field, axis, transposed(w), 0);
}

// For the stage that ends with `axis`.
Unrolled unrolled_for(const Tile &tile, int axis) {
    if (tile.io().schedule.algorithm == Algorithm::Separable)
        return {.run = tile.is_packed(0), .axes = {true, true, true}, .run_outermost = !tile.is_packed(axis)};
    Unrolled line{.run = tile.is_packed(axis) && !doubles_in_scratch(tile.io().spec, tile.io().schedule)};
    line.axes[axis] = !tile.window(axis).adaptive;
    return line;
}

}  // namespace

void pool_by_axes(const KernelIo &io) {
    Tile tile(io);
    const View &view = io.spec.view;
    const bool backward = is_backward(io.spec.pass);
    const Box &source = tile.tiling().source;

    Partial loaded = io.enter(tile.load(io.source, io.nothing()));
    if (backward) loaded.value = divide(view, loaded.value, share(tile, source));
    const std::vector<int> order = axis_order(io.spec, io.schedule);
    // A product for each of a few taps costs less than shuffling them.
    const Window &w = tile.window(0);
    const bool loads_taps =
        tile.is_packed(0) && order.front() == 0 && w.stride == 1 && w.kernel <= 3 && !w.adaptive && w.is_fixed();
    const bool is_cheap = backward ? view.divisor == Divisor::Number || loads_taps : !takes_logarithms(io.spec);
    Field field =
        is_cheap ? tile.define_in_tensor("loaded", loaded.tuple()) : tile.define("loaded", source, loaded.tuple());

    for (const int axis : order) {
        field = backward ? transpose_axis(tile, field, axis)
                         : pool_axis(tile, field, axis, tile.window(axis), radix(view, axis));
        const bool staged =
            io.schedule.algorithm == Algorithm::Staged && axis != order.back() && !tile.is_packed(axis + 1);
        if (staged) field = tile.stage(field, unrolled_for(tile, axis));
    }

    Partial result = tile.read(field, field.box);
    if (view.op == Op::Avg && !backward) result.value = divide(view, result.value, share(tile, field.box));
    if (has_position(io.reducer())) result.position = max(result.position, first_real_position(tile, field.box));
    tile.store(tile.define("pooled", field.box, io.leave(result)), unrolled_for(tile, order.back()));
}

}  // namespace pooltune::internal
