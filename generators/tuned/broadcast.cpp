// Global backward: each cell gets its channel's share, or for max its gradient if it won.
#include "generators/tuned/tile.h"

namespace pooltune::internal {

void broadcast_gradient(const KernelIo &io) {
    Tile tile(io);
    const View &view = io.spec.view;
    const Box &box = tile.tiling().result;
    const Halide::Expr output = tile.item() * constant(view.inner) + tile.origin(channel_axis) + tile.channel();
    Halide::Expr gradient = io.source(output);
    if (view.op == Op::Avg) {
        gradient *= static_cast<float>(1 / view.divisor_number);
    } else {
        const Halide::Expr start = Halide::cast<int>(io.saved(output)) - tile.origin(0);
        gradient = select(start == tile.coordinate(box, 0), gradient, 0.0f);
    }
    tile.store(tile.define("gradient", box, Halide::Tuple(gradient)), {.run = tile.is_packed(0), .axes = {true}});
}

}  // namespace pooltune::internal
