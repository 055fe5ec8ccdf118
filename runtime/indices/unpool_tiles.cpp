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
        auto *source = reinterpret_cast<Bits *>(const_cast<std::byte *>(tensors->source));
        auto *result = reinterpret_cast<Bits *>(tensors->result);
        const Index *indices = reinterpret_cast<const Index *>(tensors->saved) + rows.begin * w.length * inner;
        Bits *x = (backward ? result : source) + rows.begin * w.length * inner;
        CellReader<Index, lanes> reader;
        auto found_all = ~Vector<int32_t, lanes>{};

        for (int64_t item = rows.begin / h.length, row = rows.begin % h.length, left = rows.size(); left > 0; left--) {
            Bits *y = (backward ? source : result) + (item * h.outputs + 2 * row) * line;
            // A last tile with one line takes it twice.
            const int64_t down = 2 * row + 1 < h.outputs ? 1 : 0;
            const auto lower = static_cast<uint32_t>(down * w.outputs);
            for (int64_t cell = 0; cell < (paired ? 1 : w.length); cell++, indices += count, x += count) {
                const auto corner = static_cast<uint32_t>(2 * (row * w.outputs + cell));
                for (int64_t next = 0; next < count; next += lanes) {
                    const int64_t i = std::min(next, count - lanes);
                    Cells cells;
                    reader.read(cells, indices + i, (item * inner + (paired ? 0 : i)) * plane_step, planes.data());
                    cells -= columns + static_cast<uint32_t>(corner + (paired ? 2 * i : 0));
                    Vector<Bits, lanes> values{};
                    if (!backward) load(values, x + i);
                    Bits *pair = y + (paired ? 2 * i : 2 * cell * inner + i);
                    Vector<int32_t, lanes> found{};
                    move(pair, inner, ahead, values, cells, found);
                    move(pair + down * line, inner, ahead, values, cells - lower, found);
                    if (backward) store(x + i, values);
                    found_all &= found;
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
        return !any_set(~found_all) && reader.all_fitted();
    }

    // Between a vector of x and one line of its tiles, from whose left cells `cells` are counted.
    template <class Values, class Cells, class Mask>
    [[gnu::always_inline]] static void move(Bits *y, int64_t inner, int64_t ahead, Values &values, const Cells &cells,
                                            Mask &found) {
        const Mask is_left = cells == 0, is_right = cells == 1;
        found |= is_left | is_right;
        const Values left = __builtin_convertvector(is_left, Values), right = __builtin_convertvector(is_right, Values);
        Bits *second = y + (paired ? sizeof(Values) / sizeof(Bits) : inner);
        __builtin_prefetch(y + ahead);
        if (!paired) __builtin_prefetch(second + ahead);
        if (!backward) {
            if (paired) return store_woven(y, values & left, values & right);
            store(y, values & left);
            return store(second, values & right);
        }
        Values a, b;
        load(a, y);
        load(b, second);
        Values even = a, odd = b;
        if (paired) {
            pick<0, 2>(even, a, b);
            pick<1, 2>(odd, a, b);
        }
        values |= (even & left) | (odd & right);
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
