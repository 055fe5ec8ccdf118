// Max backward that clears dx and adds each dy where its position points, so a window's size costs nothing.
//
// A unit owns a tile of dx and visits every window that touches it. The tile's cells are consecutive, so a single
// comparison keeps each write inside it, whatever `saved` holds.
#include <cstring>
#include <limits>

#include "problem/text.h"
#include "runtime/general/chain.h"
#include "runtime/general/forms.h"
#include "runtime/general/scatter_loops.h"
#include "runtime/general/tiling.h"

namespace pooltune::internal::general {
namespace {

constexpr double tile_bytes = 96 << 10;
constexpr double cycles_per_window = 3;

class Scatter final : public Kernel {
public:
    Scatter(const Work &work, const Stage::Axes &axes, int64_t overlap)
        : operands_(work),
          axes_(axes),
          overlap_(overlap),
          is_adaptive_(is_adaptive(work.view)),
          tiling_(box_of(operands_.results()), largest_tile(work), {16, 1, 1, 1, 1}) {
        const View &view = work.view;
        const Windows &w = view.windows;
        cell_strides_ = {1, static_cast<uint64_t>(w[0].length), static_cast<uint64_t>(w[0].length * w[1].length)};
        tiling_.shrink(tile_bytes, [&](const Extents &tile) { return estimate(tile); });
        if (w[0].kernel == view.taps()) linear_step_ = w[0].dilation;
        if (operands_.format().extra_bytes > 1) return;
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
            if (value_bytes() == sizeof(double)) {
                fill<double, double>(source, box, tile, scratch);
            } else if (value_bytes() == sizeof(float)) {
                fill<float, double>(source, box, tile, scratch);
            } else {
                fill<uint16_t, uint16_t>(source, box, tile, scratch);
            }
        }
    }

    std::string describe() const override {
        return concat("scatter", scratch_bytes() > 0 && value_bytes() == sizeof(float) ? " through f64, " : ", ",
                      tiling_.describe());
    }

private:
    int value_bytes() const { return operands_.format().value_bytes; }

    static Extents largest_tile(const Work &work) {
        const View &view = work.view;
        Extents tile = extents_of(view, &Window::length);
        tile[item_dimension] = ceil_div(static_cast<int64_t>(tile_bytes), view.item_inputs() * work.value_bytes());
        return tile;
    }

    // Sums go straight into dx if the tile is contiguous there and its type is accurate enough.
    int64_t buffer_bytes(const Extents &tile) const {
        const bool in_place = tile[lane_dimension] == operands_.results()[lane_dimension] &&
                              (overlap_ <= max_plain_terms || value_bytes() == sizeof(double));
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
                .bytes = static_cast<double>(volume(tile)) * value_bytes() + buffered,
                .allowed = buffered <= max_scratch_bytes};
    }

    // From a window's first tap to the one at `position`, in cells.
    uint64_t offset_of(uint32_t position) const {
        if (linear_step_ > 0) return position * linear_step_;
        uint64_t offset = 0;
        for (int a = 0; a < max_rank && position > 0; a++) {
            const Window &w = axes_[a].window();
            const auto kernel = static_cast<uint32_t>(w.kernel);
            offset += position % kernel * static_cast<uint64_t>(w.dilation) * cell_strides_[a];
            position /= kernel;
        }
        return offset;
    }

    template <class Value, class Sum>
    void fill(const Block &source, const Box &box, const Block &tile, std::byte *scratch) const {
        if (scratch_bytes() == 0) return scatter<Value>(source, box, reinterpret_cast<Value *>(tile.values));
        scatter<Value>(source, box, reinterpret_cast<Sum *>(scratch));
        round_into<Value>(tile, reinterpret_cast<const Sum *>(scratch));
    }

    // Calls add(dy, saved, offset) with the types that `from` has.
    template <class Value, class Add>
    void with_types(const Block &from, const Add &add) const {
        const auto *dy = reinterpret_cast<const Value *>(from.values);
        const auto computed = [this](uint32_t position) { return offset_of(position); };
        if (from.format.extra_bytes == 2) return add(dy, reinterpret_cast<const uint16_t *>(from.extras), computed);
        if (from.format.extra_bytes == 4) return add(dy, reinterpret_cast<const uint32_t *>(from.extras), computed);
        add(dy, reinterpret_cast<const uint8_t *>(from.extras),
            [this](uint8_t position) { return offsets_[position]; });
    }

    // Fills `sums`, which is dense, with the gradient of `box`.
    template <class Value, class Sum>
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
        if (is_adaptive_) return add_adaptive<Value>(visit, windows, from, sums);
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
            add<Value>(spread, 1, from, sums);
            cut.count = rest;
            from = from.moved(spread_copies * spread.copies.source);
            visit.first_cell += spread_copies * spread.copies.cell;
        }
        add<Value>(visit,
                   tile[lane_dimension] >= 4                                    ? lane_dimension
                   : visit.loops[1].count < (tile[item_dimension] >= 8 ? 8 : 4) ? item_dimension
                                                                                : 1,
                   from, sums);
    }

    // Windows are not evenly spaced, so the corners of a row's are listed, some at a time.
    template <class Value, class Sum>
    void add_adaptive(const Visit &visit, const Box &windows, const Block &from, Sum *sums) const {
        const auto corner = [&](int a, int64_t i) {
            const Window &w = axes_[a].window();
            return (w.cell(windows[a + 1].begin + i, 0) - w.cell(windows[a + 1].begin, 0)) * cell_strides_[a];
        };
        std::array<uint64_t, 64> corners;
        for (int64_t x = 0; x < from.extent[1]; x += std::ssize(corners)) {
            const int64_t count = std::min(from.extent[1] - x, std::ssize(corners));
            for (int64_t i = 0; i < count; i++) corners[i] = corner(0, x + i);
            for (int64_t z = 0; z < from.extent[3]; z++) {
                for (int64_t y = 0; y < from.extent[2]; y++) {
                    const uint64_t first = visit.first_cell + corner(1, y) + corner(2, z);
                    const Block row = from.moved(x * from.stride[1] + y * from.stride[2] + z * from.stride[3]);
                    with_types<Value>(row, [&](const Value *dy, const auto *saved, const auto &offset) {
                        add_listed_windows(visit, first, std::span(corners).first(count), dy, saved, sums, offset);
                    });
                }
            }
        }
    }

    template <class Value, class Sum>
    void add(Visit visit, int innermost, const Block &from, Sum *sums) const {
        std::rotate(visit.loops.begin(), visit.loops.begin() + innermost, visit.loops.begin() + innermost + 1);
        // The loop after the innermost is the only other cheap one, so it should not be one that runs once.
        if (visit.loops[1].count == 1) std::rotate(visit.loops.begin() + 1, visit.loops.begin() + 2, visit.loops.end());

        with_types<Value>(from, [&](const Value *dy, const auto *saved, const auto &offset) {
            add_windows(visit, dy, saved, sums, offset);
        });
    }

    template <class Value, class Sum>
    static void round_into(const Block &tile, const Sum *sums) {
        const bool contiguous = tile.extent[lane_dimension] == tile.stride[1];
        const int64_t length = contiguous ? volume(tile.extent) : tile.extent[lane_dimension];
        for (int64_t run = 0; run < volume(tile.extent) / length; run++, sums += length) {
            Value *dx = reinterpret_cast<Value *>(tile.values) + run * tile.stride[1];
            std::transform(sums, sums + length, dx, [](Sum sum) { return static_cast<Value>(sum); });
        }
    }

    Operands operands_;
    Stage::Axes axes_;
    int64_t overlap_;  // The most windows that hold one cell.
    bool is_adaptive_;
    Tiling tiling_;
    uint64_t linear_step_ = 0;  // If windows lie along the width alone, from one tap to the next.
    std::array<uint64_t, max_rank> cell_strides_{};
    std::array<uint64_t, 256> offsets_{};  // offset_of() for one-byte positions.
};

}  // namespace

std::unique_ptr<Kernel> make_scatter(const Work &work) {
    const Stage::Axes axes = whole_axes(work);
    const int64_t overlap = axes[0].most_taps() * axes[1].most_taps() * axes[2].most_taps();
    // A 16-bit float's bits can be added to zero as an integer, but to nothing else.
    if (work.value_bytes() == 2 && overlap > 1) return nullptr;
    return std::make_unique<Scatter>(work, axes, overlap);
}

}  // namespace pooltune::internal::general
