#include "runtime/general/tiling.h"

#include <limits>

#include "problem/text.h"

namespace pooltune::internal::general {
namespace {

constexpr double cycles_per_element = 0.25;
constexpr double cycles_per_run = 60;

// How much slower a halving may make the whole. With too few tiles to share out, more is worth paying.
double tolerated_growth(int64_t tiles) {
    return tiles < 2 ? 1.6 : tiles < 8 ? 1.15 : 1.08;
}

int64_t halved(int64_t extent, int64_t vector) {
    const int64_t multiple = vector > 1 && extent > 8 * vector ? 4 * vector : vector;  // Gathers take 4 at a time.
    return round_up(ceil_div(extent, 2), multiple);
}

}  // namespace

double streaming_cycles(const Extents &tile, const Extents &tensor) {
    int64_t run = tile[0];
    for (int d = 1; d < dimensions && tile[d - 1] == tensor[d - 1]; d++) run *= tile[d];
    return static_cast<double>(volume(tile)) * (cycles_per_element + cycles_per_run / static_cast<double>(run));
}

Tiling::Tiling(const Box &box, const Extents &largest, const Extents &smallest) : box_(box), smallest_(smallest) {
    resize(largest);
}

void Tiling::resize(const Extents &tile) {
    for (int d = 0; d < dimensions; d++) {
        tile_[d] = std::min(tile[d], box_[d].size());
        counts_[d] = ceil_div(box_[d].size(), tile_[d]);
    }
}

bool Tiling::shrink(double bytes, const std::function<Estimate(const Extents &)> &estimate) {
    const auto per_element = [](const Estimate &guess, const Extents &tile) {
        return guess.cycles / static_cast<double>(volume(tile));
    };
    Estimate current = estimate(tile_);
    while (!current.allowed || current.bytes > bytes) {
        Extents best_tile = tile_;
        Estimate best{.cycles = std::numeric_limits<double>::infinity()};
        for (int d = dimensions - 1; d >= 0; d--) {
            if (tile_[d] <= smallest_[d]) continue;
            Extents tile = tile_;
            tile[d] = halved(tile[d], smallest_[d]);
            const Estimate guess = estimate(tile);
            if (per_element(guess, tile) >= per_element(best, best_tile)) continue;
            best = guess;
            best_tile = tile;
        }
        const double growth = per_element(best, best_tile) / per_element(current, tile_);
        if (best_tile == tile_ || (current.allowed && (!best.allowed || growth > tolerated_growth(count())))) break;
        current = best;
        resize(best_tile);
    }
    return current.allowed;
}

std::string Tiling::describe() const {
    return concat("tile ", join(std::array{tile_[4], tile_[3], tile_[2], tile_[1], tile_[0]}, "x"));
}

Box Tiling::operator[](int64_t index) const {
    Box tile = box_;
    for (int d = 0; d < dimensions; d++) {
        if (counts_[d] == 1) continue;
        // The last tile borrows from the one before, so that it has at least half a vector.
        const int64_t latest = box_[d].end - std::min(smallest_[d], tile_[d]) / 2;
        const auto start = [&](int64_t i) {
            return i == counts_[d] ? box_[d].end : std::min(box_[d].begin + i * tile_[d], latest);
        };
        tile[d] = {start(index % counts_[d]), start(index % counts_[d] + 1)};
        index /= counts_[d];
    }
    return tile;
}

}  // namespace pooltune::internal::general
