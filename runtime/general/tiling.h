// Cuts a box of results into tiles, each one unit of work.
#pragma once

#include <functional>

#include "runtime/general/block.h"

namespace pooltune::internal::general {

// A guess at what one tile of some size would take. Guesses choose among right answers, so they change only speed.
struct Estimate {
    double cycles = 0;
    double bytes = 0;     // What it reads and writes.
    bool allowed = true;  // Whether it can run at all, which is mostly whether it fits in scratch.
};

// The cycles to move a tile's elements between a core and a tensor, where each contiguous run starts cold.
double streaming_cycles(const Extents &tile, const Extents &tensor);

class Tiling {
public:
    // Tiles start at `largest` and shrink to no less than `smallest`. A smallest extent above 1 stands for a vector,
    // and tiles keep to multiples of it.
    Tiling(const Box &box, const Extents &largest, const Extents &smallest);

    // Halves tiles, the cheapest way each time, until they are allowed and either move at most `bytes` or would lose
    // too much by shrinking further. Returns whether they are allowed.
    bool shrink(double bytes, const std::function<Estimate(const Extents &)> &estimate);

    const Extents &tile() const { return tile_; }
    int64_t count() const { return volume(counts_); }
    std::string describe() const;
    Box operator[](int64_t index) const;

private:
    void resize(const Extents &tile);

    Box box_;
    Extents smallest_, tile_{}, counts_{};
};

}  // namespace pooltune::internal::general
