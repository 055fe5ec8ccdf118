#include "runtime/general/code.h"

#include <algorithm>
#include <bit>

#include "runtime/nan_watch.h"

namespace pooltune::internal::general {
namespace {

pooltune_dimension dimension(int64_t extent, int64_t stride) {
    return {0, static_cast<int32_t>(extent), static_cast<int32_t>(stride), 0};
}

pooltune_dimension dimension(const Block &block, int d) {
    return dimension(block.extent[d], block.stride[d]);
}

// The last group of copies overlaps the one before, so they come from a dimension where that repeats little work.
int copied_dimension(const Extents &extent) {
    int longest = 1;
    for (int d = 1; d < dimensions; d++) {
        if (extent[d] >= max_copies && round_up(extent[d], max_copies) * 6 <= extent[d] * 7) return d;
        if (extent[d] > extent[longest]) longest = d;
    }
    return longest;
}

// Shapes have powers of two, and a division would be a good part of a small call.
int64_t blocks(int64_t extent, unsigned size) {
    return (extent + size - 1) >> std::countr_zero(size);
}

// In window order. Returns how many there are.
int64_t list_taps(const Stencil &stencil, ListedTap *list) {
    const auto &[x, y, z] = stencil.axes;
    const auto weight = [](const Taps &taps, int64_t i) { return taps.weights ? taps.weights[i * taps.cell_step] : 1; };
    ListedTap *next = list;
    for (int64_t k = 0; k < z.count; k++) {
        for (int64_t j = 0; j < y.count; j++) {
            uint64_t offset = k * z.cell_step * z.cell_stride + j * y.cell_step * y.cell_stride;
            int64_t position = z.position + k * z.position_step + y.position + j * y.position_step + x.position;
            const float row_weight = stencil.weight * weight(z, k) * weight(y, j);
            for (int64_t i = 0; i < x.count; i++, offset += x.cell_step * x.cell_stride, position += x.position_step) {
                *next++ = {static_cast<int32_t>(offset % far_stride), static_cast<int32_t>(offset / far_stride),
                           static_cast<int32_t>(position), row_weight * weight(x, i)};
            }
        }
    }
    return next - list;
}

template <size_t rank>
pooltune_buffer buffer(const void *host, const std::array<pooltune_dimension, rank> &shape) {
    return {0, nullptr, host, 0, 0, rank, shape.data(), nullptr};
}

const pooltune_buffer *argument(const pooltune_buffer &buffer) {
    return &buffer;
}

float argument(float value) {
    return value;
}

int32_t argument(int64_t value) {
    return static_cast<int32_t>(value);
}

// Kernels that find no positions lack the last parameter, which the calling convention lets them ignore. All are
// built with no checks, allocations or callbacks, so there is no status to look at.
template <class... Arguments>
void call(void (*function)(), const Arguments &...arguments) {
    reinterpret_cast<int (*)(decltype(argument(arguments))...)>(function)(argument(arguments)...);
}

}  // namespace

Code::Code(Target target, Variant variant) : lists_taps_(lists_taps(variant)) {
    const auto kernels = [&](Variant wanted) {
        const size_t index = index_of(wanted);
        if (index == variants.size()) throw std::logic_error("a general kernel is missing from the list");
        return Kernels{entry_points(target) + index * Shapes().size(), shapes(wanted, target)};
    };
    exact_ = kernels(variant);
    if (has_plain_twin(variant) && NanWatch::works())
        plain_ = kernels({variant.routine, variant.bytes, variant.step, true});
}

// The flag stays up, so of all the calls under one watch, only one is made twice.
template <class Run>
void Code::plain_or_exact(const Run &run) const {
    if (plain_.functions != nullptr && !NanWatch::is_raised()) {
        run(plain_);
        if (!NanWatch::is_raised()) return;
    }
    run(exact_);
}

// The last block of lanes overlaps the one before and repeats its work, so the widest shape is not always best.
size_t Code::Kernels::cheapest_shape(int64_t lanes, int64_t copies) const {
    size_t best = 0;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < shapes.size(); i++) {
        const Shape shape = shapes[i];
        if (shape.lanes == 0 || shape.lanes > lanes) continue;
        // Copies take a little more addressing.
        const int64_t cost = blocks(lanes, shape.lanes) * blocks(copies, shape.copies) * (shape.copies > 1 ? 8 : 7);
        if (cost < least) {
            least = cost;
            best = i;
        }
        if (shape.copies > 1) break;  // The rest are only narrower.
    }
    return best;
}

void Code::gather(const Block &source, const Stencil &stencil, const Block &result) const {
    const Taps &x = stencil.axes[0];
    const Taps &y = stencil.axes[1];
    const Taps &z = stencil.axes[2];
    std::array<ListedTap, max_listed_taps> list;
    list[0] = {0, 0, static_cast<int32_t>(x.position + y.position + z.position), stencil.weight};
    const int64_t listed = lists_taps_ ? list_taps(stencil, list.data()) : 1;

    const int copied = copied_dimension(result.extent);
    const int64_t copies = result.extent[copied] >= max_copies ? result.extent[copied] : 1;
    const auto shape = [&](const Block &block, Shape chosen) {
        // A lone result stands in for all of a shape's copies, at stride 0.
        std::array all{dimension(result.extent[0], 1),
                       dimension(chosen.copies, 0),
                       dimension(result.extent[1], block.stride[1]),
                       dimension(result.extent[2], block.stride[2]),
                       dimension(result.extent[3], block.stride[3]),
                       dimension(result.extent[4], block.stride[4]),
                       dimension(1, x.cell_stride),
                       dimension(1, y.cell_stride),
                       dimension(1, z.cell_stride)};
        if (copies > 1 && chosen.copies > 1) all[1] = std::exchange(all[copied + 1], dimension(1, 0));
        return all;
    };
    static constexpr float one = 1;
    const std::array table{dimension(max_extent, 1)};
    const std::array constant{dimension(max_extent, 0)};
    const auto weights = [&](const Taps &taps) {
        return taps.weights ? buffer(taps.weights, table) : buffer(&one, constant);
    };
    const std::array rows{dimension(1, 1), dimension(listed, 1)};
    plain_or_exact([&](const Kernels &kernels) {
        const size_t chosen = kernels.cheapest_shape(result.extent[lane_dimension], copies);
        const auto from = shape(source, kernels.shapes[chosen]);
        const auto to = shape(result, kernels.shapes[chosen]);
        call(kernels.functions[chosen], buffer(source.values, from), buffer(source.positions, from),
             buffer(list.data(), rows), weights(x), weights(y), weights(z), x.count, y.count, z.count, x.cell_step,
             y.cell_step, z.cell_step, x.position_step, y.position_step, z.position_step, buffer(result.values, to),
             buffer(result.positions, to));
    });
}

void Code::reduce_rows(const Block &source, float weight, const Block &result) const {
    const std::array from{dimension(source, 1), dimension(source, item_dimension)};
    const std::array to{dimension(result, item_dimension)};
    plain_or_exact([&](const Kernels &kernels) {
        call(kernels.functions[0], buffer(source.values, from), weight, buffer(result.values, to),
             buffer(result.positions, to));
    });
}

void Code::fill_rows(const Block &source, float weight, const Block &result) const {
    const std::array from{dimension(source, item_dimension)};
    const std::array to{dimension(result, 1), dimension(result, item_dimension)};
    call(exact_.functions[0], buffer(source.values, from), weight, buffer(result.values, to));
}

void Code::transpose(const std::byte *source, int64_t source_pitch, std::byte *result, int64_t result_pitch,
                     int64_t rows, int64_t columns) const {
    std::array from{dimension(columns, 1), dimension(rows, source_pitch), dimension(columns, 1),
                    dimension(rows, source_pitch)};
    std::array to{dimension(rows, 1), dimension(columns, result_pitch), dimension(columns, result_pitch),
                  dimension(rows, 1)};
    // Blocks follow the rows of whichever side has them further apart, as prefetchers need.
    if (source_pitch < result_pitch) {
        std::swap(from[2], from[3]);
        std::swap(to[2], to[3]);
    }
    call(exact_.functions[0], buffer(source, from), buffer(result, to));
}

std::optional<SweepCode> SweepCode::find(Target target, const std::function<bool(const SweepVariant &)> &suits) {
    const std::vector<SweepVariant> list = sweep_variants(target);
    const EntryPoint *functions = entry_points(target) + variants.size() * Shapes().size();
    for (size_t i = 0; i < list.size(); i++) {
        if (list[i].plain || !suits(list[i])) continue;
        SweepCode code;
        code.variant_ = list[i];
        code.exact_ = functions[i];
        if (i + 1 < list.size() && list[i + 1].plain) code.plain_ = functions[i + 1];
        return code;
    }
    return std::nullopt;
}

void SweepCode::run(bool exact, const Block &source, const SweepShape &shape, const SweepBox &box,
                    const Block &result) const {
    static constexpr std::array<pooltune_dimension, 2> all{{{0, max_extent, 1, 0}, {0, max_extent, 1, 0}}};
    const auto flat = [](const void *host) { return buffer(host, all); };
    call(exact ? exact_ : plain_, flat(source.values), flat(source.positions), flat(shape.kinds), flat(shape.columns),
         flat(box.lines), flat(box.lists), box.height, box.items, shape.item_pitch, shape.row_pitch, shape.steps,
         shape.channels, -std::numeric_limits<float>::infinity(), flat(result.values), flat(result.positions));
}

}  // namespace pooltune::internal::general
