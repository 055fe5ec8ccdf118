#include "runtime/indices/unpool_tiles.h"

#include "runtime/indices/lanes.h"

namespace pooltune::internal {
namespace {

constexpr int64_t unit_elements = 4096;
constexpr int64_t prefetch_bytes = 1024;  // Taking turns between lines of y defeats the CPU's own prefetcher.

}  // namespace

// Lanes run along channels, or if `paired`, along a row.
template <class Bits, class Index, bool backward, bool paired>
struct UnpoolTiles::Loop {
    static constexpr bool woven = paired && sizeof(Bits) == sizeof(uint32_t);

    template <int lanes>
    static bool run(const UnpoolTiles *tiles, const Tensors *tensors, Range rows) {
        using Cells = Vector<uint32_t, lanes>;
        const Window w = tiles->width_, h = tiles->height_;
        const int64_t inner = paired ? 1 : tiles->inner_;
        const int64_t count = paired ? w.length : inner;
        const int64_t line = w.outputs * inner;
        const int64_t ahead = std::max<int64_t>(prefetch_bytes / sizeof(Bits), paired ? 2 * line : 0);
        const uint64_t plane_step = tiles->plane_step_;
        std::array<uint64_t, lanes> planes{};
        Cells columns{};
#pragma GCC unroll 8
        for (int i = 0; i < lanes; i++) {
            planes[i] = paired ? 0 : i * plane_step;
            columns[i] = paired ? 2 * i : 0;
        }
        if (woven) weave(columns);
        auto *source = reinterpret_cast<Bits *>(const_cast<std::byte *>(tensors->source));
        auto *result = reinterpret_cast<Bits *>(tensors->result);
        const Index *indices = reinterpret_cast<const Index *>(tensors->saved) + rows.begin * w.length * inner;
        Bits *x = (backward ? result : source) + rows.begin * w.length * inner;
        CellReader<Index, lanes> reader;
        Cells strays{};

        for (int64_t item = rows.begin / h.length, row = rows.begin % h.length, left = rows.size(); left > 0; left--) {
            Bits *y = (backward ? source : result) + (item * h.outputs + 2 * row) * line;
            // A last tile with one line takes it twice, and as the upper one last.
            const int64_t down = 2 * row + 1 < h.outputs ? 1 : 0;
            const auto lower = static_cast<uint32_t>(down * w.outputs);
            for (int64_t cell = 0; cell < (paired ? 1 : w.length); cell++, indices += count, x += count) {
                const auto corner = static_cast<uint32_t>(2 * (row * w.outputs + cell));
                for (int64_t next = 0; next < count; next += lanes) {
                    const int64_t i = std::min(next, count - lanes);
                    Cells cells;
                    reader.template read<woven>(cells, indices + i, (item * inner + (paired ? 0 : i)) * plane_step,
                                                planes.data());
                    cells -= columns + static_cast<uint32_t>(corner + (paired ? 2 * i : 0));
                    const auto is_lower = reinterpret_cast<Vector<int32_t, lanes>>(cells) > 1;
                    cells -= reinterpret_cast<Cells>(is_lower) & lower;
                    strays |= cells;
                    Bits *pair = y + (paired ? 2 * i : 2 * cell * inner + i);
                    move(x + i, pair, pair + down * line, paired ? lanes : inner, ahead,
                         __builtin_convertvector(is_lower, Vector<Bits, lanes>),
                         __builtin_convertvector(cells == 1, Vector<Bits, lanes>));
                }
            }
            // An odd last column or line is in no tile.
            if (!backward && w.outputs % 2 != 0) {
                for (const int64_t end : {line, (1 + down) * line})
                    std::memset(y + end - inner, 0, inner * sizeof(Bits));
            }
            if (++row < h.length) continue;
            if (!backward && h.outputs > 2 * row) std::memset(y + 2 * line, 0, line * sizeof(Bits));
            row = 0;
            item++;
        }
        return !any_set(strays >> 1) && reader.all_fitted();
    }

    // Between a vector of x and the two lines of its tiles. In each, a second vector of y lies `apart` from the first.
    template <class Values>
    [[gnu::always_inline]] static void move(Bits *x, Bits *upper, Bits *lower, int64_t apart, int64_t ahead,
                                            const Values &is_lower, const Values &is_right) {
        for (const Bits *y : {upper, lower}) {
            __builtin_prefetch(y + ahead);
            if (!paired) __builtin_prefetch(y + apart + ahead);
        }
        Values values;
        if (backward) {
            Values below;
            take(values, upper, apart, is_right);
            take(below, lower, apart, is_right);
            values = (values & ~is_lower) | (below & is_lower);
            if (woven) weave(values);
            return store(x, values);
        }
        load(values, x);
        if (woven) weave(values);
        place(lower, apart, values & is_lower, is_right);
        place(upper, apart, values & ~is_lower, is_right);
    }

    template <class Values>
    [[gnu::always_inline]] static void take(Values &values, const Bits *y, int64_t apart, const Values &is_right) {
        Values a, b;
        load(a, y);
        load(b, y + apart);
        Values left = a, right = b;
        if (paired) {
            pick_woven<0>(left, a, b);
            pick_woven<1>(right, a, b);
        }
        values = (left & ~is_right) | (right & is_right);
    }

    template <class Values>
    [[gnu::always_inline]] static void place(Bits *y, int64_t apart, const Values &values, const Values &is_right) {
        if (paired) return store_zipped_woven(y, values & ~is_right, values & is_right);
        store(y, values & ~is_right);
        store(y + apart, values & is_right);
    }
};

template <class Bits, class Index>
void UnpoolTiles::choose_loop(Pass pass, Target target) {
    if (inner_ > 1) {
        loop_ = is_backward(pass) ? with_lanes<Loop<Bits, Index, true, false>>(target, inner_)
                                  : with_lanes<Loop<Bits, Index, false, false>>(target, inner_);
    } else {
        loop_ = is_backward(pass) ? with_lanes<Loop<Bits, Index, true, true>>(target, width_.length)
                                  : with_lanes<Loop<Bits, Index, false, true>>(target, width_.length);
    }
}

std::optional<UnpoolTiles> UnpoolTiles::make(const View &view, Pass pass, Target target) {
    const int64_t cells = product(view.windows, &Window::outputs);
    if (view.indices == Indices::TensorColumnMajor || view.dtype == DataType::F64 || cells > max_extent) return {};
    const auto &[w, h, d] = view.windows;
    if (w.outputs / 2 != w.length || std::abs(h.outputs - 2 * h.length) > 1 || d != Window{}) return {};
    UnpoolTiles tiles;
    tiles.width_ = w;
    tiles.height_ = h;
    tiles.inner_ = view.inner;
    tiles.plane_step_ = plane_step(view.indices, cells);
    tiles.rows_ = view.outer * h.length;
    tiles.unit_rows_ = ceil_div(unit_elements, w.length * view.inner);
    const bool wide = view.index_type == IndexType::I64;
    if (view.dtype == DataType::F32) {
        wide ? tiles.choose_loop<uint32_t, int64_t>(pass, target) : tiles.choose_loop<uint32_t, int32_t>(pass, target);
    } else {
        wide ? tiles.choose_loop<uint16_t, int64_t>(pass, target) : tiles.choose_loop<uint16_t, int32_t>(pass, target);
    }
    return tiles.loop_ != nullptr ? std::optional(tiles) : std::nullopt;
}

}  // namespace pooltune::internal
