// Max backward for wide windows, where asking every window would cost far more than one scalar add per output.
// Targets are worked out in vectors, the adds go into a zeroed copy of the tile, and that is written out.
#include "generators/tuned/tile.h"
#include "generators/tuned/windows.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

// Neighbouring outputs keep hitting the same cell, and each such add waits for the one before. Channels and the items
// of a group are independent; with neither, a run is visited in this many interleaved segments.
int segments(int64_t run) {
    return std::min({8, 7, 6}, [&](int a, int b) { return round_up(run, a) < round_up(run, b); });
}
constexpr int spares = 16;

// Where in the tile each output's gradient goes. Cells from `spare` on, just past the tile, take whatever belongs
// elsewhere: one for each `way`, so that those adds do not wait for each other.
//
// Tiles and windows are small enough for 16 bits, which halves the work; a cell before the tile wraps to far past it.
Expr target(const Tile &tile, const Expr &spare, const Expr &way) {
    const Tiling &tiling = tile.tiling();
    const KernelIo &io = tile.io();
    const Field outputs{{}, tiling.source};
    const std::array<Expr, max_rank> taps = taps_of(io.spec.view, tile.load(io.saved, 0));
    const auto narrow = [&](const Expr &value) { return Halide::cast(taps[0].type(), value); };
    Expr first_cell = tile.channel();
    Expr offset = narrow(0);
    Expr is_ours = tile.place_in_run() < constant(tiling.run(tiling.source));
    for (int axis = 0; axis < pooled_rank(io.spec.view); axis++) {
        const Window &w = tile.window(axis);
        const Expr along = taps[axis] * narrow(constant(w.dilation));
        const Expr output = tile.coordinate(tiling.source, axis);
        const Expr start = first_tap(w, output);
        const Expr pitch = constant(tiling.pitch(tiling.result, axis));
        first_cell += start * pitch;
        offset += along * narrow(pitch);
        if (tiling.cuts[axis].is_whole()) continue;
        is_ours = is_ours && narrow(start) + along < narrow(constant(tiling.result[axis].end));
        if (const auto border = tile.border(outputs, axis, output)) is_ours = is_ours && border->inside;
    }
    return select(is_ours, min(narrow(first_cell) + offset, narrow(spare)), narrow(spare + way));
}

}  // namespace

void scatter_winners(const KernelIo &io) {
    Tile tile(io);
    const Tiling &tiling = tile.tiling();
    const int lanes = io.schedule.vector_width;
    const int group = std::max(io.schedule.group, 1);
    const int64_t run = tiling.run(tiling.source);
    const int ways = tile.is_packed(0) && group == 1 ? segments(run) : 1;
    const int64_t steps = ceil_div(run, ways);
    const Expr spare = constant(tiling.elements(tiling.result));
    const int free_axes = pooled_rank(io.spec.view) - tiling.packed;
    const Halide::Var &in_run = tile.place_in_run();
    const Halide::Var &item = tile.item();

    const Expr way = lane_remainder(lane_quotient(in_run, ways > 1 ? steps : 1), spares);
    const Halide::Func sent = tile.define_in_tensor("sent", io.enter(tile.load(io.source, io.nothing())).tuple()).func;
    const Halide::Func targets = tile.define_in_tensor("targets", Halide::Tuple(target(tile, spare, way))).func;

    Halide::Region visits{{0, ways}, {0, constant(steps)}};
    for (int axis = tiling.packed; axis < max_rank; axis++) {
        visits.emplace_back(constant(tiling.source[axis].begin), constant(tiling.source[axis].size()));
    }
    Halide::RDom r(visits, "visit");
    for (int i = 0; i < free_axes; i++) {
        const int axis = tiling.packed + i;
        if (tiling.cuts[axis].stops) r.where(tile.border({{}, tiling.source}, axis, r[2 + i])->inside);
    }
    const Halide::Var cell("cell"), member("member"), lane("lane");
    const auto in_tile = [&](std::vector<Expr> first) {
        for (const Halide::Var &var : tile.tile_args()) first.emplace_back(var);
        return first;
    };
    std::vector<Expr> visited{r[0] * constant(steps) + r[1]};
    for (int i = 0; i < free_axes; i++) visited.emplace_back(r[2 + i]);
    const Expr to = Halide::cast<int>(targets(in_tile(visited)));
    Halide::Func sums("sums");
    sums(in_tile({cell})) = io.zero();
    sums(in_tile({unsafe_promise_clamped(to, 0, spare + (spares - 1))})) += sent(in_tile(visited));

    Expr index = in_run;
    for (int axis = tiling.packed; axis < max_rank; axis++) {
        index += tile.coordinate(tiling.result, axis) * constant(tiling.pitch(tiling.result, axis));
    }
    tile.store(tile.define("gradient", tiling.result, io.leave(sums(in_tile({index})))),
               {.run = tile.vectors(tiling.result).vectors() <= 64});

    // An odd number of cache lines between items keeps their cells out of each other's cache sets.
    const int64_t padded = (ceil_div(tiling.elements(tiling.result) + spares, 16) | 1) * 16;
    sums.compute_at(tile.each_tile()).store_in(Halide::MemoryType::Register);
    sums.bound(cell, 0, constant(padded)).bound_extent(item, group).vectorize(cell, lanes);
    Halide::Stage adds = sums.update();
    adds.split(item, item, member, group, Halide::TailStrategy::RoundUp);
    std::vector<Halide::VarOrRVar> order{member};
    for (int i = 0; i < r.dimensions(); i++) order.emplace_back(r[i]);
    adds.reorder(order).unroll(member).unroll(r[0]);
    if (!tile.is_packed(0)) adds.unroll(r[1]);

    // Adds that directly follow a vector store would stall on it, so many targets are worked out at a time.
    const int64_t covered = std::max<int64_t>(steps * ways, lanes);
    for (auto [func, width] : {std::pair(sent, lanes), {targets, covered >= 2 * int64_t{lanes} ? 2 * lanes : lanes}}) {
        func.compute_at(sums, r[scatters_by_slabs(tiling, group) ? 3 : 2]).store_in(Halide::MemoryType::Register);
        func.bound(in_run, 0, constant(covered)).split(in_run, in_run, lane, width, Halide::TailStrategy::ShiftInwards);
        func.vectorize(lane).unroll(in_run);
    }
}

}  // namespace pooltune::internal
