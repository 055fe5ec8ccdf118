#include "runtime/indices/unpool_loops.h"

namespace pooltune::internal {
namespace {

// A number that is no cell of the plane gives none.
uint64_t row_major(const RunLayout &layout, uint64_t cell) {
    const uint64_t column = layout.depth.quotient(cell);
    const uint64_t w = layout.height.quotient(column);
    const uint64_t h = column - w * layout.height.divisor();
    const uint64_t d = cell - column * layout.depth.divisor();
    return w < layout.width ? (d * layout.height.divisor() + h) * layout.width + w : UINT64_MAX;
}

template <class Index, bool column_major>
Located locate(const RunLayout *layout, const Run *run, uint32_t *__restrict offsets) {
    const auto *indices = reinterpret_cast<const Index *>(run->indices);
    const auto cells = static_cast<uint32_t>(run->cells.size());
    uint32_t count = 0;
    uint32_t end = 0;
    for (int i = 0; i < run->count; i++) {
        uint64_t cell = static_cast<uint64_t>(int64_t{indices[i]}) - run->first_index - layout->first_index[i];
        if (column_major) cell = row_major(*layout, cell);
        cell -= run->cells.begin;
        const auto low = static_cast<uint32_t>(cell);
        const uint32_t inside = uint32_t{static_cast<uint32_t>(cell >> 32) == 0} & uint32_t{low < cells};
        const uint32_t offset = (low * layout->inner + run->first_offset + layout->first_offset[i]) | (inside - 1);
        offsets[i] = offset;
        count += inside;
        end = std::max(end, offset + 1);
    }
    return {count, end};
}

template <class Bits>
void place(const uint32_t *offsets, int count, const std::byte *source, std::byte *result, uint8_t * /*marks*/) {
    const auto *x = reinterpret_cast<const Bits *>(source);
    auto *y = reinterpret_cast<Bits *>(result);
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        if (offsets[i] != elsewhere) y[offsets[i]] = x[i];
    }
}

template <class Bits>
void take(const uint32_t *offsets, int count, const std::byte *source, std::byte *result, uint8_t *marks) {
    const auto *dy = reinterpret_cast<const Bits *>(source);
    auto *dx = reinterpret_cast<Bits *>(result);
#pragma GCC unroll 2
    for (int i = count - 1; i >= 0; i--) {
        const uint32_t offset = offsets[i];
        if (offset == elsewhere) continue;
        const uint32_t byte = marks[offset % mark_bytes];
        const uint32_t bit = offset / mark_bytes;
        marks[offset % mark_bytes] = static_cast<uint8_t>(byte | 1U << bit);
        dx[i] = dy[offset] & (static_cast<Bits>(byte >> bit & 1) - 1);
    }
}

}  // namespace

Locate choose_locate(const View &view, [[maybe_unused]] Target target) {
    const bool wide = view.index_type == IndexType::I64;
    if (view.indices == Indices::TensorColumnMajor) return wide ? locate<int64_t, true> : locate<int32_t, true>;
#if defined(__x86_64__)
    if (has_avx2(target))
        return wide ? compiled_for_avx2<&locate<int64_t, false>>() : compiled_for_avx2<&locate<int32_t, false>>();
#endif
    return wide ? locate<int64_t, false> : locate<int32_t, false>;
}

Move choose_move(DataType dtype, Pass pass) {
    switch (element_bytes(dtype)) {
        case 2: return is_backward(pass) ? take<uint16_t> : place<uint16_t>;
        case 4: return is_backward(pass) ? take<uint32_t> : place<uint32_t>;
        default: return is_backward(pass) ? take<uint64_t> : place<uint64_t>;
    }
}

}  // namespace pooltune::internal
