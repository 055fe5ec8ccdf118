// Global backward: each cell gets its channel's share, or for max its gradient if it won.
#include "generators/tuned/tile.h"
#include "generators/tuned/windows.h"

namespace pooltune::internal {

void broadcast_gradient(const KernelIo &io) {
    Tile tile(io);
    const View &view = io.spec.view;
    const Box &box = tile.tiling().result;
    const Halide::Expr output = tile.item() * constant(view.inner) + tile.origin(channel_axis) + tile.channel();
    Halide::Expr gradient = io.enter(io.source(output)).value;
    if (view.op == Op::Avg) {
        gradient = divide(view, gradient);
    } else if (reads_xy(view.op, io.spec.pass)) {
        const Halide::Expr cell = tile.is_packed(0) ? Halide::Expr() : tile.origin(0) + tile.coordinate(box, 0);
        const Halide::Expr x = tile.load_cell(io.x, tile.run_start(false) + tile.place_in_run(), {cell});
        gradient = io.sent_to(io.enter(x).value, io.enter(io.y(output)).value, gradient);
    } else {
        const Halide::Expr start = Halide::cast<int>(io.saved(output)) - tile.origin(0);
        gradient = select(start == tile.coordinate(box, 0), gradient, io.zero());
    }
    tile.store(tile.define("gradient", box, io.leave(gradient)), {.run = tile.is_packed(0), .axes = {true}});
}

}  // namespace pooltune::internal
