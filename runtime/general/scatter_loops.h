// The scatter's inner loops. Each takes a *run*: consecutive elements of dy. A first loop finds the element of the tile
// that each one's position names, a vector at a time, and a second adds them there.
#pragma once

#include <array>
#include <cstddef>

#include "runtime/indices/loops.h"

namespace pooltune::internal::general {

constexpr int64_t max_scatter_run = 1024;
// Within this many elements, a tile and a window's span leave 32-bit targets no room to wrap round.
constexpr int64_t max_scatter_span = 1 << 30;

// Element i's first tap is `first` plus corners[i] elements into the tile.
struct ScatterRun {
    const TapOffsets *offsets;
    const std::byte *saved;
    const int32_t *corners;
    uint64_t first;
    int64_t count;
};

// A target that is not less than the tile's size lies outside it.
using FindTargets = void (*)(const ScatterRun *run, uint32_t *targets);
// `is_near` says that a window spans at most max_scatter_span.
FindTargets choose_find_targets(int position_bytes, bool is_near, Target target);

template <class Value, class Sum>
[[gnu::always_inline]] inline void add_batches(const uint32_t *targets, const Value *dy, int64_t count, int64_t apart,
                                               int64_t step, Sum *sums, uint32_t size) {
    for (const Value *end = dy + count * step; dy < end; dy += step, targets += step) {
        // Where speculative store bypass is off, as on many cloud hosts, a load waits for the address of every earlier
        // store. So a batch loads all of its targets before it stores to any.
        [&]<size_t... i>(std::index_sequence<i...>) __attribute__((always_inline)) {
            const std::array at{targets[i * apart]...};
            ((at[i] < size ? void(sums[at[i]] += dy[i * apart]) : void()), ...);
        }
        (std::make_index_sequence<8>());
    }
}

// Overlapping neighbours often name one cell, and each addition then waits for the last. To `spread` is to fill that
// time with distant ones.
template <class Value, class Sum>
[[gnu::noinline]] void add_run(const uint32_t *targets, const Value *dy, int64_t count, bool spread, Sum *sums,
                               uint32_t size) {
    int64_t done = 0;
    const auto add_spread = [&](int64_t apart) __attribute__((always_inline)) {
        for (; count - done >= 8 * apart; done += 8 * apart)
            add_batches(targets + done, dy + done, apart, apart, 1, sums, size);
    };
    if (spread) {
        // Not powers of two, as rows often are.
        add_spread(125);
        add_spread(61);
        add_spread(17);
    }
    add_batches(targets + done, dy + done, (count - done) / 8, 1, 8, sums, size);
    for (int64_t i = count - (count - done) % 8; i < count; i++) {
        if (targets[i] < size) sums[targets[i]] += dy[i];
    }
}

using RoundSums = void (*)(const double *sums, int64_t count, float *dx);
RoundSums choose_round_sums(Target target);

}  // namespace pooltune::internal::general
