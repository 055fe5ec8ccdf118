// The loops that add each dy to the cell that its position names. `offset` turns a position into a count of cells.
#pragma once

#include <span>

#include "runtime/general/block.h"

namespace pooltune::internal::general {

// Offsets are unsigned so that those of wrong positions may wrap round.
struct Loop {
    int64_t count = 1;
    int64_t source = 0, sum = 0;  // Steps, in elements.
    uint64_t cell = 0;
};

// One tile's loops over windows, innermost first.
struct Visit {
    std::array<Loop, dimensions> loops;
    uint64_t first_cell, cells;  // Of the first window's first tap, and of the tile.
    int64_t cell_pitch;
    Loop copies;  // If there are several, each window stands for that many, far apart, and the line is along the width.
};

constexpr int64_t spread_copies = 4;

template <class Value, class Position, class Sum, class Offset>
[[gnu::always_inline]] inline void add_line(const Loop loop, uint64_t cells, int64_t pitch, const Value *dy,
                                            const Position *saved, uint64_t corner, Sum *sums, const Offset &offset) {
    // Where speculative store bypass is off, as on many cloud hosts, a load waits for the address of every earlier
    // store. So a batch finds all of its cells before it stores to any.
    const auto add_batch = [&]<size_t... i>(std::index_sequence<i...>) __attribute__((always_inline)) {
        const std::array<uint64_t, sizeof...(i)> cell{(corner + i * loop.cell + offset(saved[i * loop.source]))...};
        ((cell[i] < cells ? void(sums[i * loop.sum + cell[i] * pitch] += dy[i * loop.source]) : void()), ...);
        corner += sizeof...(i) * loop.cell;
        saved += sizeof...(i) * loop.source;
        dy += sizeof...(i) * loop.source;
        sums += sizeof...(i) * loop.sum;
    };
    int64_t left = loop.count;
    for (; left >= 8; left -= 8) add_batch(std::make_index_sequence<8>());
    for (; left >= 4; left -= 4) add_batch(std::make_index_sequence<4>());
    for (; left > 0; left--) add_batch(std::make_index_sequence<1>());
}

// Overlapping neighbours often name one cell, and each addition waits for the last. Distant windows fill that time.
template <class Value, class Position, class Sum, class Offset>
[[gnu::always_inline]] inline void add_spread_line(const Loop loop, const Loop copies, uint64_t cells, const Value *dy,
                                                   const Position *saved, uint64_t corner, Sum *sums,
                                                   const Offset &offset) {
    for (const Value *end = dy + loop.count; dy < end; dy++, saved++, corner += loop.cell) {
        add_line({spread_copies, copies.source, 0, copies.cell}, cells, 1, dy, saved, corner, sums, offset);
    }
}

template <class Value, class Position, class Sum, class Offset>
void add_windows(const Visit &visit, const Value *dy, const Position *saved, Sum *sums, const Offset &offset) {
    const auto &[line, a, b, c, d] = visit.loops;
    for (int64_t l = 0; l < d.count; l++) {
        for (int64_t k = 0; k < c.count; k++) {
            for (int64_t j = 0; j < b.count; j++) {
                int64_t at = l * d.source + k * c.source + j * b.source;
                int64_t sum = l * d.sum + k * c.sum + j * b.sum;
                uint64_t corner = visit.first_cell + l * d.cell + k * c.cell + j * b.cell;
                for (int64_t i = 0; i < a.count; i++, at += a.source, sum += a.sum, corner += a.cell) {
                    // Constant steps free enough registers for a batch.
                    const auto add = [&](Loop loop, int64_t pitch) __attribute__((always_inline)) {
                        add_line(loop, visit.cells, pitch, dy + at, saved + at, corner, sums + sum, offset);
                    };
                    constexpr bool is_common = std::is_same_v<Value, float>;
                    const bool along_cells = is_common && line.sum == 0 && line.source == visit.cell_pitch;
                    if (visit.copies.count > 1) {
                        add_spread_line(line, visit.copies, visit.cells, dy + at, saved + at, corner, sums + sum,
                                        offset);
                    } else if (along_cells && line.source == 1 && line.cell == 1) {
                        add({line.count, 1, 0, 1}, 1);
                    } else if (along_cells && line.source == 1) {
                        add({line.count, 1, 0, line.cell}, 1);
                    } else if (along_cells && line.source == 3) {
                        add({line.count, 3, 0, line.cell}, 3);
                    } else if (is_common && line.source == 1 && line.sum == 1 && line.cell == 0) {
                        add({line.count, 1, 1, 0}, visit.cell_pitch);
                    } else {
                        add(line, visit.cell_pitch);
                    }
                }
            }
        }
    }
}

// One row of windows in each item, whose first taps lie `corners` from `first`.
template <class Value, class Position, class Sum, class Offset>
void add_listed_windows(const Visit &visit, uint64_t first, std::span<const uint64_t> corners, const Value *dy,
                        const Position *saved, Sum *sums, const Offset &offset) {
    const Loop lanes = visit.loops.front();
    const Loop items = visit.loops.back();
    const auto add = [&](Loop line, Loop outer) __attribute__((always_inline)) {
        for (int64_t i = 0; i < outer.count; i++) {
            int64_t at = i * outer.source;
            for (const uint64_t corner : corners) {
                add_line(line, visit.cells, lanes.count, dy + at, saved + at, first + corner, sums + i * outer.sum,
                         offset);
                at += visit.loops[1].source;
            }
        }
    };
    lanes.count >= 4 ? add({lanes.count, 1, 1}, items) : add({items.count, items.source, items.sum}, lanes);
}

}  // namespace pooltune::internal::general
