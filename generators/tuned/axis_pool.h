// Pooling along one axis of a tile, in the forward direction or transposed.
#pragma once

#include <functional>

#include "generators/tuned/tile.h"

namespace pooltune::internal {

// Joins the taps of each of `window`'s outputs in the tile. A tap's number counts `radix` in a position.
// An Argmax whose window is all -inf may name a padded tap before the first real one.
Field pool_axis(Tile &tile, const Field &input, int axis, const Window &window, int64_t radix);

// The outputs that read cell `step * stride + phase` are `step + offset`, each through `tap`.
struct Reader {
    int64_t offset, tap;
};
std::vector<Reader> readers(const Window &window, int64_t phase);

// Each cell of the tile sums what the outputs that read it send. If `by_tap`, `input` has as many values for each of
// this axis's taps in turn as the result has in all. After the `last` axis, the values are as the
// result stores them, since narrow ones take fewer shuffles to interleave.
Field spread_axis(Tile &tile, const Field &input, int axis, bool by_tap, bool last = false);

}  // namespace pooltune::internal
