#include "runtime/general/code.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "runtime/nan_watch.h"

namespace pooltune::internal::general {
namespace {

constexpr int64_t prefetch_bytes = 1024;
constexpr int64_t max_prefetch_bytes = 256 << 10;

pooltune_dimension dimension(int64_t extent, int64_t stride) {
    return {0, static_cast<int32_t>(extent), static_cast<int32_t>(stride), 0};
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
            int64_t offset = k * z.cell_step * z.cell_stride + j * y.cell_step * y.cell_stride;
            int64_t position = z.position + k * z.position_step + y.position + j * y.position_step + x.position;
            const double row_weight = stencil.weight * weight(z, k) * weight(y, j);
            for (int64_t i = 0; i < x.count; i++, offset += x.cell_step * x.cell_stride, position += x.position_step) {
                *next++ = {static_cast<int32_t>(offset), static_cast<int32_t>(position),
                           static_cast<float>(row_weight * weight(x, i))};
            }
        }
    }
    return next - list;
}

// In elements: some whole results ahead, or else further along the lanes.
int64_t prefetch_distance(const Block &block, const Extents &extent) {
    const int64_t wanted = prefetch_bytes >> std::countr_zero(static_cast<unsigned>(block.format.value_bytes));
    int d = 1;
    while (d < dimensions && extent[d] == 1) d++;
    if (d == dimensions || extent[0] >= 2 * wanted || block.stride[d] * block.format.value_bytes > max_prefetch_bytes)
        return wanted;
    int64_t distance = block.stride[d];
    for (int64_t done = block.stride[d] <= 4 * extent[0] ? distance : extent[0]; done < wanted && distance > 0;
         done *= 2) {
        distance *= 2;
    }
    return distance;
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

double argument(double value) {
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

std::optional<Code> Code::find(const Work &work, Variant variant) {
    const auto kernels = [&](Variant wanted) {
        const size_t index = index_of(wanted);
        if (index == variants.size()) return Kernels{};
        const EntryPoint *functions = entry_points(work.target) + index * Shapes().size();
        const bool built = std::any_of(functions, functions + Shapes().size(), std::identity());
        return built ? Kernels{functions, shapes(wanted, work.target)} : Kernels{};
    };
    Code code;
    const View &view = work.view;
    code.number_ = view.op == Op::Lp ? view.p : static_cast<double>(view.zero_point);
    code.variant_ = variant;
    if (view.op == Op::Lp && view.p <= max_constant_power && view.p == std::floor(view.p)) {
        code.variant_.power = static_cast<int>(view.p);
        if (kernels(code.variant_).functions == nullptr) code.variant_ = variant;
    }
    code.exact_ = kernels(code.variant_);
    if (code.exact_.functions == nullptr) return std::nullopt;
    variant.plain = true;
    if (is_max(variant.routine) && NanWatch::works()) code.plain_ = kernels(variant);
    return code;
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
        if (shape.copies > 1 || shapes[1].copies <= 1) break;  // The rest are only narrower.
    }
    return best;
}

void Code::gather(const Block &source, const Stencil &stencil, const Block &result) const {
    if (variant_.walk == Walk::Column) return gather_columns(source, stencil, result);
    Extents spans{(result.extent[lane_dimension] - 1) * variant_.step};
    for (int d = 1; d < dimensions; d++)
        spans[d] = (result.extent[d] - 1) * std::max(source.stride[d], result.stride[d]);
    if (std::reduce(spans.begin(), spans.end()) <= max_listed_span) return gather_nearby(source, stencil, result);
    const auto d = static_cast<int>(std::max_element(spans.begin(), spans.end()) - spans.begin());
    const int64_t half = result.extent[d] / 2;
    gather(source, stencil, result.cropped(d, {0, half}));
    gather(source.moved(half * (d == lane_dimension ? variant_.step : source.stride[d])), stencil,
           result.cropped(d, {half, result.extent[d]}));
}

void Code::gather_columns(const Block &source, const Stencil &stencil, const Block &result) const {
    const Taps &taps = *std::ranges::max_element(stencil.axes, {}, &Taps::count);
    const int64_t lanes = result.extent[lane_dimension];
    const int64_t parts = ceil_div(lanes, max_column_lanes), width = ceil_div(lanes, parts);
    Block cells = source;
    cells.stride[1] = taps.cell_step * taps.cell_stride;
    const auto &[_, xs, ys, zs, items] = result.extent;
    for (int64_t item = 0; item < items; item++) {
        for (int64_t z = 0; z < zs; z++) {
            for (int64_t y = 0; y < ys; y++) {
                for (int64_t x = 0; x < xs; x++) {
                    for (int64_t next = 0; next < lanes; next += width) {
                        const auto at = [&](const Extents &stride) {
                            return std::min(next, lanes - width) + x * stride[1] + y * stride[2] + z * stride[3] +
                                   item * stride[4];
                        };
                        along_rows(cells.moved(at(source.stride)), width, taps.count, stencil.weight,
                                   result.moved(at(result.stride)));
                    }
                }
            }
        }
    }
}

void Code::gather_nearby(const Block &source, const Stencil &stencil, const Block &result) const {
    const Taps &x = stencil.axes[0];
    const Taps &y = stencil.axes[1];
    const Taps &z = stencil.axes[2];
    std::array<ListedTap, max_listed_taps> list;
    list[0] = {0, static_cast<int32_t>(x.position + y.position + z.position), 0};
    const int64_t listed = variant_.walk == Walk::List ? list_taps(stencil, list.data()) : 1;
    const int64_t result_ahead = prefetch_distance(result, result.extent);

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
        // Loops that run once cost least on the outside.
        for (int from = 1, to = 1; from <= dimensions; from++) {
            if (all[from].extent > 1) std::swap(all[from], all[to++]);
        }
        return all;
    };
    static constexpr double one = 1;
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
        call(kernels.functions[chosen], buffer(source.values, from), buffer(source.extras, from),
             buffer(result.extras, to), buffer(list.data(), rows), result_ahead, stencil.weight, number_, weights(x),
             weights(y), weights(z), x.count, y.count, z.count, x.cell_step, y.cell_step, z.cell_step, x.position_step,
             y.position_step, z.position_step, buffer(result.values, to), buffer(result.extras, to));
    });
}

void Code::along_rows(const Block &source, int64_t length, int64_t items, double weight, const Block &result) const {
    const std::array all{dimension(items, 1)};  // Only a row reduction's result needs its extent.
    plain_or_exact([&](const Kernels &kernels) {
        const auto fits = [&](Shape shape) { return shape.lanes > 0 && shape.lanes <= length; };
        call(kernels.functions[std::ranges::find_if(kernels.shapes, fits) - kernels.shapes.begin()],
             buffer(source.values, all), buffer(source.extras, all), buffer(result.extras, all), length, items,
             source.stride[1], weight, number_, buffer(result.values, all), buffer(result.extras, all));
    });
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
        if (list[i].plain || functions[i] == nullptr || !suits(list[i])) continue;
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
    call(exact ? exact_ : plain_, flat(source.values), flat(source.extras), flat(shape.kinds), flat(shape.columns),
         flat(box.lines), flat(box.lists), box.height, box.items, shape.item_pitch, shape.row_pitch, shape.steps,
         shape.channels, -std::numeric_limits<float>::infinity(), flat(result.values), flat(result.extras));
}

}  // namespace pooltune::internal::general
