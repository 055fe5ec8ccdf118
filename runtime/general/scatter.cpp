// Max backward that clears dx and adds each dy where its position points, so a window's size costs nothing.
//
// A unit owns a tile of dx and visits every window that touches it. The tile's cells are consecutive, so a single
// comparison keeps each write inside it, whatever `saved` holds.
#include <cstring>
#include <limits>

#include "problem/text.h"
#include "runtime/general/chain.h"
#include "runtime/general/forms.h"
#include "runtime/general/tiling.h"

namespace pooltune::internal::general {
namespace {

constexpr double tile_bytes = 96 << 10;
constexpr double cycles_per_window = 3;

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

template <class Position, class Sum, class Offset>
[[gnu::always_inline]] inline void add_line(const Loop loop, uint64_t cells, int64_t pitch, const float *dy,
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
template <class Position, class Sum, class Offset>
[[gnu::always_inline]] inline void add_spread_line(const Loop loop, const Loop copies, uint64_t cells, const float *dy,
                                                   const Position *saved, uint64_t corner, Sum *sums,
                                                   const Offset &offset) {
    for (const float *end = dy + loop.count; dy < end; dy++, saved++, corner += loop.cell) {
        add_line({spread_copies, copies.source, 0, copies.cell}, cells, 1, dy, saved, corner, sums, offset);
    }
}

template <class Position, class Sum, class Offset>
void add_windows(const Visit &visit, const Block &source, Sum *sums, const Offset &offset) {
    const auto *dy = reinterpret_cast<const float *>(source.values);
    const auto *saved = reinterpret_cast<const Position *>(source.positions);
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
                    if (visit.copies.count > 1) {
                        add_spread_line(line, visit.copies, visit.cells, dy + at, saved + at, corner, sums + sum,
                                        offset);
                    } else if (line.source == 1 && line.sum == 0 && visit.cell_pitch == 1 && line.cell == 1) {
                        add({line.count, 1, 0, 1}, 1);
                    } else if (line.source == 1 && line.sum == 0 && visit.cell_pitch == 1) {
                        add({line.count, 1, 0, line.cell}, 1);
                    } else if (line.source == 1 && line.sum == 1 && line.cell == 0) {
                        add({line.count, 1, 1, 0}, visit.cell_pitch);
                    } else {
                        add(line, visit.cell_pitch);
                    }
                }
            }
        }
    }
}

class Scatter final : public Kernel {
public:
    explicit Scatter(const View &view)
        : operands_(view, Pass::Backward),
          axes_(whole_axes(view, Pass::Backward)),
          overlap_(axes_[0].most_taps() * axes_[1].most_taps() * axes_[2].most_taps()),
          tiling_(box_of(operands_.results()), largest_tile(view), {16, 1, 1, 1, 1}) {
        const Windows &w = view.windows;
        cell_strides_ = {1, static_cast<uint64_t>(w[0].length), static_cast<uint64_t>(w[0].length * w[1].length)};
        tiling_.shrink(tile_bytes, [&](const Extents &tile) { return estimate(tile); });
        if (operands_.position_bytes() > 1) return;
        offsets_.fill(std::numeric_limits<uint64_t>::max() / 2);
        for (uint32_t position = 0; position < view.taps(); position++) offsets_[position] = offset_of(position);
    }

    int64_t units() const override { return tiling_.count(); }
    size_t scratch_bytes() const override { return buffer_bytes(tiling_.tile()); }

    void run(const Tensors &tensors, Range units, std::byte *scratch) const noexcept override {
        const Block source = operands_.source(tensors);
        const Block result = operands_.result(tensors);
        for (int64_t unit = units.begin; unit < units.end; unit++) {
            const Box box = tiling_[unit];
            const Block tile = result.cropped(box);
            if (scratch_bytes() == 0) {
                scatter(source, box, reinterpret_cast<float *>(tile.values));
            } else {
                scatter(source, box, reinterpret_cast<double *>(scratch));
                round_into(tile, reinterpret_cast<const double *>(scratch));
            }
        }
    }

    std::string describe() const override {
        return concat("scatter", scratch_bytes() > 0 ? " through f64, " : ", ", tiling_.describe());
    }

private:
    static Extents largest_tile(const View &view) {
        Extents tile = extents_of(view, &Window::length);
        tile[item_dimension] = ceil_div(static_cast<int64_t>(tile_bytes), view.item_inputs() * value_bytes);
        return tile;
    }

    // Sums go straight into dx if the tile is contiguous there and f32 is accurate enough.
    int64_t buffer_bytes(const Extents &tile) const {
        const bool in_place =
            tile[lane_dimension] == operands_.results()[lane_dimension] && overlap_ <= max_plain_terms;
        return in_place ? 0 : volume(tile) * int64_t{sizeof(double)};
    }

    Estimate estimate(const Extents &tile) const {
        Extents windows = tile;
        for (int a = 0; a < max_rank; a++) windows[a + 1] = axes_[a].most_sources(tile[a + 1]);
        Extents cells = tile;
        cells[lane_dimension] = operands_.results()[lane_dimension];
        if (!is_contiguous(cells, operands_.results()) || (cells != tile && tile[item_dimension] > 1)) {
            return {.cycles = std::numeric_limits<double>::infinity(), .allowed = false};
        }
        const auto buffered = static_cast<double>(buffer_bytes(tile));
        return {.cycles = static_cast<double>(volume(windows)) * cycles_per_window +
                          streaming_cycles(tile, operands_.results()) + buffered / 16,
                .bytes = static_cast<double>(volume(tile)) * value_bytes + buffered,
                .allowed = buffered <= max_scratch_bytes};
    }

    // From a window's first tap to the one at `position`, in cells.
    uint64_t offset_of(uint32_t position) const {
        uint64_t offset = 0;
        for (int a = 0; a < max_rank && position > 0; a++) {
            const Window &w = axes_[a].window();
            const auto kernel = static_cast<uint32_t>(w.kernel);
            offset += position % kernel * static_cast<uint64_t>(w.dilation) * cell_strides_[a];
            position /= kernel;
        }
        return offset;
    }

    // Fills `sums`, which is dense, with the gradient of `box`.
    template <class Sum>
    void scatter(const Block &source, const Box &box, Sum *sums) const {
        const Extents tile = extents_of(box);
        std::memset(sums, 0, volume(tile) * sizeof(Sum));
        Box windows = box;
        Visit visit{.loops = {}, .first_cell = 0, .cells = 1, .cell_pitch = tile[lane_dimension], .copies = {}};
        for (int a = 0; a < max_rank; a++) {
            const Window &w = axes_[a].window();
            const Range outputs = windows[a + 1] = axes_[a].sources(box[a + 1]);
            visit.loops[a + 1] = {outputs.size(), source.stride[a + 1], 0, w.stride * cell_strides_[a]};
            visit.first_cell += (w.cell(outputs.begin, 0) - box[a + 1].begin) * cell_strides_[a];
            visit.cells *= tile[a + 1];
        }
        visit.loops.front() = {tile[lane_dimension], 1, 1};
        visit.loops.back() = {tile[item_dimension], source.stride[item_dimension], volume(tile) / tile[item_dimension]};
        Block from = source.cropped(windows);
        if (operands_.results()[lane_dimension] == 1 && axes_[0].most_taps() > 4 && visit.loops[1].count >= 4) {
            // Items follow each other in `sums`, so they can count as cells.
            visit.loops.back() = {tile[item_dimension], source.stride[item_dimension], 0, visit.cells};
            visit.cells *= tile[item_dimension];
            Loop &cut = tile[item_dimension] >= spread_copies
                            ? visit.loops.back()
                            : *std::ranges::max_element(visit.loops, {}, &Loop::count);
            const int64_t rest = cut.count % spread_copies;
            cut.count /= spread_copies;
            Visit spread = visit;
            spread.copies = {spread_copies, cut.count * cut.source, 0, cut.count * cut.cell};
            add(spread, 1, from, sums);
            cut.count = rest;
            from = from.moved(spread_copies * spread.copies.source);
            visit.first_cell += spread_copies * spread.copies.cell;
        }
        add(visit,
            tile[lane_dimension] >= 4  ? lane_dimension
            : visit.loops[1].count < 4 ? item_dimension
                                       : 1,
            from, sums);
    }

    template <class Sum>
    void add(Visit visit, int innermost, const Block &from, Sum *sums) const {
        std::rotate(visit.loops.begin(), visit.loops.begin() + innermost, visit.loops.begin() + innermost + 1);
        // The loop after the innermost is the only other cheap one, so it should not be one that runs once.
        if (visit.loops[1].count == 1) std::rotate(visit.loops.begin() + 1, visit.loops.begin() + 2, visit.loops.end());

        const auto computed = [&](uint32_t position) { return offset_of(position); };
        switch (operands_.position_bytes()) {
            case 1:
                return add_windows<uint8_t>(visit, from, sums, [&](uint8_t position) { return offsets_[position]; });
            case 2: return add_windows<uint16_t>(visit, from, sums, computed);
            default: return add_windows<uint32_t>(visit, from, sums, computed);
        }
    }

    static void round_into(const Block &tile, const double *sums) {
        const bool contiguous = tile.extent[lane_dimension] == tile.stride[1];
        const int64_t length = contiguous ? volume(tile.extent) : tile.extent[lane_dimension];
        for (int64_t run = 0; run < volume(tile.extent) / length; run++, sums += length) {
            float *dx = reinterpret_cast<float *>(tile.values) + run * tile.stride[1];
            std::transform(sums, sums + length, dx, [](double sum) { return static_cast<float>(sum); });
        }
    }

    Operands operands_;
    Stage::Axes axes_;
    int64_t overlap_;  // The most windows that hold one cell.
    Tiling tiling_;
    std::array<uint64_t, max_rank> cell_strides_{};
    std::array<uint64_t, 256> offsets_{};  // offset_of() for one-byte positions.
};

}  // namespace

std::unique_ptr<Kernel> make_scatter(const View &view) {
    return std::make_unique<Scatter>(view);
}

}  // namespace pooltune::internal::general
