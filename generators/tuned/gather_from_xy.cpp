// The backward passes that read x and y. Each window works out what it sends through each of its taps, and the cells
// then sum that axis by axis.
#include "generators/tuned/axis_pool.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

struct Tap {
    Expr value, is_real;
};

// Each tap's gradient is computed between stores, so LLVM shares its work with the others' only if they share loads.
Expr loaded_once(Tile &tile, const Expr &stored) {
    const Box &box = tile.tiling().source;
    return tile.read(tile.hold(tile.define("loaded", box, Halide::Tuple(tile.io().enter(stored).value))), box);
}

// The taps along x of the window being defined, in the row of its taps `tap_y` and `tap_z`.
void add_row(Tile &tile, int64_t tap_y, int64_t tap_z, std::vector<Tap> &taps) {
    const KernelIo &io = tile.io();
    const Box &box = tile.tiling().source;
    const auto cell = [&](int axis, int64_t tap) {
        const Expr output = tile.source_origin(axis) + tile.coordinate(box, axis);
        return output * constant(tile.window(axis).stride) + constant(tile.window(axis).cell(0, tap));
    };
    const auto is_real = [&](int axis, int64_t tap) {
        const Window &w = tile.window(axis);
        const Expr at = cell(axis, tap);
        const bool is_filled = io.is_twin && tile.is_packed(axis);
        Expr real = Halide::Internal::const_true();
        if (w.cell(0, tap) < 0 && !is_filled) real = real && tile.usually(axis, at >= 0);
        if (w.cell(w.outputs - 1, tap) >= w.length && !is_filled)
            real = real && tile.usually(axis, at < constant(w.length));
        return real;
    };
    const Window &w = tile.window(0);
    const Place row{Expr(), cell(1, tap_y), cell(2, tap_z)};
    const auto cells_from = [&](int64_t first) {
        const Expr start = (tile.source_origin(0) + constant(box[0].begin)) * constant(w.stride) + constant(first);
        return tile.load_cell(io.x, tile.place_in_run() + start * constant(io.spec.view.inner), row);
    };
    std::map<int64_t, std::vector<Field>> loads;  // Taps less than a stride apart come out of the same ones.
    for (int64_t tap = 0; tap < w.kernel; tap++) {
        Expr value;
        if (!tile.is_packed(0)) {
            value = tile.load_cell(io.x, tile.channel() + tile.origin(channel_axis), {cell(0, tap), row[1], row[2]});
        } else if (w.stride == 1) {
            value = cells_from(w.cell(0, tap));
        } else {
            const int64_t phase = tap * w.dilation % w.stride;
            const int64_t first = w.cell(0, tap) - phase;
            if (!loads.contains(first)) {
                const Field cells = tile.define_in_tensor("cells", Halide::Tuple(cells_from(first)));
                loads[first] = tile.deinterleave(cells, static_cast<int>(w.stride), box[0].begin, box);
            }
            value = tile.read(loads[first][phase], box);
        }
        taps.push_back({loaded_once(tile, value), is_real(0, tap) && is_real(1, tap_y) && is_real(2, tap_z)});
    }
}

// What a padded tap is sent reaches no cell, so padding only has to be kept from taking a share.
std::vector<Expr> gradients(const KernelIo &io, const std::vector<Tap> &taps, const Expr &y, Expr dy) {
    const Ties ties = io.spec.view.ties;
    const Expr zero = io.zero(), one = Halide::Internal::make_one(zero.type());
    const auto wins = [&](const Tap &tap) { return io.wins(tap.value, y, tap.is_real); };
    if (io.spec.view.op == Op::Max && ties == Ties::Split) {
        std::vector<Partial> winners;
        winners.reserve(taps.size());
        for (const Tap &tap : taps) winners.emplace_back(select(wins(tap), one, zero));
        dy /= max(join(Reducer::Sum, winners).value, one);
    }
    // LLVM turns a chain of selects into logic on packed masks, so the twin subtracts what it has sent. That is exact,
    // or raises the flag.
    if (io.is_twin) dy = io.flagging_nan(dy);
    std::vector<Expr> sent;
    sent.reserve(taps.size());
    for (const Tap &tap : taps) {
        const bool each_alone = io.spec.view.op == Op::Lp || ties == Ties::All;
        sent.push_back(each_alone ? io.sent_to(tap.value, y, dy) : select(wins(tap), dy, zero));
        if (!each_alone && ties == Ties::First) dy = io.is_twin ? dy - sent.back() : select(wins(tap), zero, dy);
    }
    return sent;
}

}  // namespace

void gather_from_xy(const KernelIo &io) {
    Tile tile(io);
    std::vector<Tap> taps;
    for (int64_t z = 0; z < tile.window(2).kernel; z++) {
        for (int64_t y = 0; y < tile.window(1).kernel; y++) add_row(tile, y, z, taps);
    }
    const auto load = [&](const Halide::ImageParam &tensor) {
        return loaded_once(tile, tile.load(tensor, io.nothing()));
    };
    Field field =
        tile.define("sent", tile.tiling().source, Halide::Tuple(gradients(io, taps, load(io.y), load(io.source))));
    for (const int axis : axis_order(io.spec, io.schedule)) field = spread_axis(tile, field, axis, true, axis == 0);
    tile.store(field, {.run = tile.is_packed(0), .axes = {true, true, true}});
}

}  // namespace pooltune::internal
