// Max backward that clears dx and adds each dy where its position points, so a window's size costs nothing.
//
// A unit owns a tile of dx and visits every window that touches it. The tile's cells are consecutive, so a single
// comparison keeps each write inside it, whatever `saved` holds. The windows' places are tabulated for one run, and
// the tile's other runs are that table, shifted.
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
          tiling_(box_of(operands_.results()), largest_tile(work), {16, 1, 1, 1, 1}) {
        const Windows &w = work.view.windows;
        tiling_.shrink(tile_bytes, [&](const Extents &tile) { return estimate(tile); });
        double span = 0;
        for (int a = max_rank - 1; a >= 0; a--)
            span = span * static_cast<double>(w[a].length) + static_cast<double>(w[a].reach());
        const bool is_near = span * static_cast<double>(work.view.inner) <= max_scatter_span;
        longest_run_ = is_near ? max_scatter_run : 1;
        find_ = choose_find_targets(work.position_bytes(), is_near, work.target);
        round_ = choose_round_sums(work.target);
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
                .allowed = buffered <= max_scratch_bytes && volume(tile) <= max_scatter_span};
    }

    template <class Value, class Sum>
    void fill(const Block &source, const Box &box, const Block &tile, std::byte *scratch) const {
        if (scratch_bytes() == 0) return scatter<Value>(source, box, reinterpret_cast<Value *>(tile.values));
        scatter<Value>(source, box, reinterpret_cast<Sum *>(scratch));
        round_into<Value>(tile, reinterpret_cast<const Sum *>(scratch));
    }

    // The windows that touch one tile.
    struct Visit {
        Box tile, windows;
        Extents pitch;  // In the tile's dense sums.
        uint32_t size;
        TapOffsets offsets;
        // A run is all of the windows along the dimensions before `top`, which are `row` in all, and `rows` along it.
        int top = 0;
        int64_t row = 1, rows = 1;
        std::array<int32_t, max_scatter_run> corners;
    };

    bool is_adaptive(int d) const { return d >= 1 && d <= max_rank && axes_[d - 1].window().adaptive; }

    // What window `i` along `d` adds to the place of its first tap in the tile. It may wrap.
    uint64_t corner(const Visit &visit, int d, int64_t i) const {
        const int64_t cell = d >= 1 && d <= max_rank ? axes_[d - 1].window().cell(i, 0) : i;
        return static_cast<uint64_t>(cell - visit.tile[d].begin) * visit.pitch[d];
    }

    // Extends the first `row` corners to `some` windows along `d`.
    void tabulate(Visit &visit, int d, Range some, int64_t row) const {
        int32_t *corners = visit.corners.data();
        for (int64_t done = 1; done < some.size();) {
            // Evenly spaced windows repeat all that is done.
            const int64_t more = is_adaptive(d) ? 1 : std::min(done, some.size() - done);
            const auto shift = static_cast<int32_t>(corner(visit, d, some.begin + done) - corner(visit, d, some.begin));
            std::transform(corners, corners + more * row, corners + done * row,
                           [shift](int32_t near) { return near + shift; });
            done += more;
        }
    }

    // Fills `sums`, which is dense, with the gradient of `box`.
    template <class Value, class Sum>
    void scatter(const Block &source, const Box &box, Sum *sums) const {
        Visit visit;
        visit.tile = visit.windows = box;
        visit.pitch = Block::dense(nullptr, nullptr, {}, extents_of(box)).stride;
        visit.size = static_cast<uint32_t>(volume(extents_of(box)));
        std::array<uint64_t, max_rank> steps{};
        for (int a = 0; a < max_rank; a++) {
            visit.windows[a + 1] = axes_[a].sources(box[a + 1]);
            if (a > 0) visit.pitch[a + 1] = visit.pitch[a] * operands_.results()[a];
            steps[a] = static_cast<uint64_t>(visit.pitch[a + 1]) * axes_[a].window().dilation;
        }
        visit.offsets = {{axes_[0].window(), axes_[1].window(), axes_[2].window()}, steps};
        std::memset(sums, 0, visit.size * sizeof(Sum));
        if (volume(extents_of(visit.windows)) == 0) return;

        visit.corners[0] = 0;
        uint64_t first = 0;
        for (int &d = visit.top;; d++) {
            const Range all = visit.windows[d];
            visit.rows = std::min(all.size(), longest_run_ / visit.row);
            tabulate(visit, d, {all.begin, all.begin + visit.rows}, visit.row);
            if (d == item_dimension || visit.rows < source.extent[d]) break;
            visit.row *= visit.rows;
            first += corner(visit, d, 0);
        }
        add<Value, item_dimension>(visit, source, first, sums);
    }

    // `from` and `first` are at one window along each dimension after `d`.
    template <class Value, int d, class Sum>
    void add(Visit &visit, const Block &from, uint64_t first, Sum *sums) const {
        if (d == visit.top) return add_runs<Value>(visit, from, first, sums);
        if constexpr (d > 0) {
            for (int64_t i = visit.windows[d].begin; i < visit.windows[d].end; i++)
                add<Value, d - 1>(visit, from.moved(i * from.stride[d]), first + corner(visit, d, i), sums);
        }
    }

    template <class Value, class Sum>
    void add_runs(Visit &visit, const Block &from, uint64_t first, Sum *sums) const {
        const int d = visit.top;
        const Range all = visit.windows[d];
        const bool spread = visit.tile[lane_dimension].size() < min_lanes && axes_[0].most_taps() > 2;
        std::array<uint32_t, max_scatter_run> targets;
        for (int64_t i = all.begin; i < all.end; i += visit.rows) {
            const Range some{i, std::min(i + visit.rows, all.end)};
            if (is_adaptive(d) && visit.rows < all.size()) tabulate(visit, d, some, visit.row);
            const int64_t at = i * from.stride[d];
            const ScatterRun run{&visit.offsets, from.extras + at * from.format.extra_bytes, visit.corners.data(),
                                 first + corner(visit, d, i), some.size() * visit.row};
            find_(&run, targets.data());
            add_run(targets.data(), reinterpret_cast<const Value *>(from.values) + at, run.count, spread, sums,
                    visit.size);
        }
    }

    template <class Value, class Sum>
    void round_into(const Block &tile, const Sum *sums) const {
        const bool contiguous = tile.extent[lane_dimension] == tile.stride[1];
        const int64_t length = contiguous ? volume(tile.extent) : tile.extent[lane_dimension];
        for (int64_t run = 0; run < volume(tile.extent) / length; run++, sums += length) {
            Value *dx = reinterpret_cast<Value *>(tile.values) + run * tile.stride[1];
            if constexpr (std::is_same_v<Value, Sum>) {
                std::copy_n(sums, length, dx);
            } else {
                round_(sums, length, dx);
            }
        }
    }

    Operands operands_;
    Stage::Axes axes_;
    int64_t overlap_;  // The most windows that hold one cell.
    Tiling tiling_;
    int64_t longest_run_ = 1;
    FindTargets find_ = nullptr;
    RoundSums round_ = nullptr;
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
