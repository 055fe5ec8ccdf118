// Sliding max and average forward, and average backward, one axis after another.
#include "generators/tuned/axis_pool.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

// One over the taps that count along `axis` for an output, or a harmless number if there is no such output.
Expr axis_share(const Tile &tile, int axis, const Expr &output) {
    const Window &w = tile.window(axis);
    const Range counted = tile.io().spec.view.counted_cells(axis);
    const int64_t first_full = std::min(ceil_div(counted.begin + w.pad_begin, w.stride), w.outputs);
    const int64_t end_full =
        std::clamp(floor_div(counted.end - w.reach() + w.pad_begin, w.stride) + 1, first_full, w.outputs);
    Expr share = 1.0f / static_cast<float>(w.kernel);
    if (!tile.tiling().cuts[axis].is_whole()) share = tile.usually(axis, share);
    if (first_full + w.outputs - end_full > 4) {
        const Expr start = output * constant(w.stride) - constant(w.pad_begin);
        const auto taps_before = [&](int64_t cell) {
            return clamp(lane_quotient(max(constant(cell + w.dilation - 1) - start, 0), w.dilation), 0,
                         constant(w.kernel));
        };
        const Expr taps = max(taps_before(counted.end) - taps_before(counted.begin), 1);
        return select(output < constant(first_full) || output >= constant(end_full), 1.0f / Halide::cast<float>(taps),
                      share);
    }
    const auto share_of = [&](int64_t o) { return 1.0f / static_cast<float>(w.taps_on(o, counted).size()); };
    for (int64_t o = first_full - 1; o >= 0; o--) share = select(output <= constant(o), share_of(o), share);
    for (int64_t o = end_full; o < w.outputs; o++) share = select(output >= constant(o), share_of(o), share);
    return share;
}

// One over the divisor, at the point being defined in a field of outputs over `box`.
Expr share(const Tile &tile, const Box &box) {
    const KernelSpec &spec = tile.io().spec;
    if (spec.view.divisor == Divisor::Number) return static_cast<float>(1 / spec.view.divisor_number);
    Expr product;
    for (int axis = 0; axis < pooled_rank(spec.view); axis++) {
        const Expr origin = spec.pass == Pass::Backward ? tile.source_origin(axis) : tile.origin(axis);
        const Expr factor = axis_share(tile, axis, origin + tile.coordinate(box, axis));
        product = product.defined() ? product * factor : factor;
    }
    return product;
}

int64_t radix(const View &view, int axis) {
    return axis == 0 ? 1 : radix(view, axis - 1) * view.windows[axis - 1].kernel;
}

// No real winner comes before the first real tap, so raising a position to this corrects a win by padding.
Expr first_real_position(const Tile &tile, const Box &box) {
    Expr position = 0;
    bool padding_competes = false;
    for (int axis = 0; axis < max_rank; axis++) {
        const Window &w = tile.window(axis);
        if (w.pad_begin == 0) continue;
        padding_competes = padding_competes || tile.is_packed(axis) || w.dilation > 1;
        const Expr start =
            (tile.origin(axis) + tile.coordinate(box, axis)) * constant(w.stride) - constant(w.pad_begin);
        const Expr short_by =
            max(constant(w.dilation - 1) - start, tile.tiling().cuts[axis].is_whole() ? 0 : tile.usually(axis, 0));
        position += lane_quotient(short_by, w.dilation) * constant(radix(tile.io().spec.view, axis));
    }
    return Halide::cast(tile.io().position_type(), padding_competes ? position : 0);
}

Field transpose_axis(Tile &tile, const Field &field, int axis) {
    const Window &w = tile.window(axis);
    if (w.stride > 1) return spread_axis(tile, field, axis);
    Window mirrored = w;  // At stride 1, the outputs that read a cell form a window too.
    mirrored.pad_begin = w.reach() - 1 - w.pad_begin;
    return pool_axis(tile, field, axis, mirrored, 0);
}

Unrolled unrolled_for(const Tile &tile, int axis) {
    if (tile.io().schedule.algorithm == Algorithm::Separable)
        return {.run = tile.is_packed(0), .axes = {true, true, true}};
    Unrolled line{.run = tile.is_packed(axis)};
    line.axes[axis] = true;
    return line;
}

}  // namespace

void pool_by_axes(const KernelIo &io) {
    Tile tile(io);
    const View &view = io.spec.view;
    const bool backward = io.spec.pass == Pass::Backward;
    const Box &source = tile.tiling().source;

    Partial loaded = io.enter(tile.load(io.source, identity(reducer_for(view.op, io.spec.pass))));
    if (backward) loaded.value *= share(tile, source);
    Field field = tile.define("loaded", source, loaded.tuple());
    const bool is_plain = io.reducer() != Reducer::KeyMax && (!backward || view.divisor == Divisor::Number);
    if (is_plain) field.home = Field::Home::Tensor;  // Cheap enough to load again for each tap.

    const std::vector<int> order = axis_order(io.spec, io.schedule);
    for (const int axis : order) {
        field = backward ? transpose_axis(tile, field, axis)
                         : pool_axis(tile, field, axis, tile.window(axis), radix(view, axis));
        const bool staged =
            io.schedule.algorithm == Algorithm::Staged && axis != order.back() && !tile.is_packed(axis + 1);
        if (staged) tile.stage(field, unrolled_for(tile, axis));
    }

    Partial result = tile.read(field, field.box);
    if (view.op == Op::Avg && !backward) result.value *= share(tile, field.box);
    if (io.reducer() == Reducer::Argmax) result.position = max(result.position, first_real_position(tile, field.box));
    tile.store(tile.define("pooled", field.box, io.leave(result)), unrolled_for(tile, order.back()));
}

}  // namespace pooltune::internal
