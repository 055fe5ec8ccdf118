#include <bit>

#include "problem/text.h"
#include "runtime/failure.h"
#include "runtime/general/compiled.h"
#include "runtime/gpu/general_launches.h"
#include "runtime/parts.h"

namespace pooltune::internal::general {
namespace {

using Parameters = GpuParameters<int64_t>;

constexpr int channel_axis = 0, item_axis = max_rank + 1;
constexpr int64_t warp_threads = 32;  // Whose accesses a GPU combines.
constexpr int widest_access_bytes = 16;

int ceil_log2(int64_t number) {
    return static_cast<int>(std::bit_width(static_cast<uint64_t>(number - 1)));
}

GpuRatio<int64_t> ratio(int64_t numerator, int64_t denominator) {
    const int64_t rest = (numerator % denominator) << 32;
    const auto high = static_cast<uint64_t>(rest / denominator);
    const auto low = static_cast<uint64_t>(ceil_div((rest % denominator) << 32, denominator));
    return {numerator / denominator, static_cast<int64_t>((high << 32) + low)};
}

GpuAxis<int64_t> describe_axis(const View &view, int axis) {
    const Window &w = view.windows[axis];
    const bool by_taps = w.dilation > w.stride;
    return {.count = {},
            .length = w.length,
            .outputs = w.outputs,
            .stride = w.stride,
            .pad = w.pad_begin,
            .kernel = gpu_divisor(w.kernel),
            .dilation = gpu_divisor(w.dilation),
            .counted_begin = view.counted_cells(axis).begin,
            .counted_end = view.counted_cells(axis).end,
            .coarse = gpu_divisor(std::max(w.stride, w.dilation)),
            .fine = gpu_divisor(std::min(w.stride, w.dilation)),
            .coarse_count = by_taps ? w.kernel : w.outputs,
            .fine_reach = by_taps ? (w.outputs - 1) * w.stride : w.reach() - 1,
            .coarse_is_tap = by_taps ? 1 : 0,
            .cells_per_output = ratio(w.length, w.outputs),
            .outputs_per_cell = ratio(w.outputs, w.length),
            .indexed = gpu_divisor(w.length)};
}

GpuSide<int64_t> describe_side(const View &view, int64_t Window::*extent) {
    GpuSide<int64_t> side{.item = view.inner};
    for (int axis = 0; axis < max_rank; axis++) {
        const Window &w = view.windows[axis];
        side.pitch[axis] = w.*extent == 1 ? 0 : side.item;  // A missing axis's may not fit.
        side.item *= w.*extent;
    }
    return side;
}

GpuGeometry geometry_of(const Windows &windows) {
    if (std::ranges::any_of(windows, &Window::adaptive)) return GpuGeometry::Adaptive;
    const bool dilated = std::ranges::any_of(windows, [](const Window &w) { return w.dilation > 1; });
    return dilated ? GpuGeometry::Dilated : GpuGeometry::Plain;
}

}  // namespace

// Exact for numbers below 2^31: multiplier * value exceeds 2^(31 + shift) by less than 2^shift.
GpuDivisor<int64_t> gpu_divisor(int64_t value) {
    const int shift = ceil_log2(value);
    return {value, ceil_div(int64_t{1} << (31 + shift), value), shift};
}

GpuLayer::GpuLayer(const View &view, Target target, int64_t most, bool wide)
    : view_(view), target_(target), most_(most), wide_(wide && view.inner % gpu_planes == 0 && view.inner <= most) {
    constants.dtype = int64_t{1} << static_cast<int>(view.dtype);
    constants.position_bytes = position_bytes(view.taps());
    constants.geometry = static_cast<int64_t>(geometry_of(view.windows));
    for (int axis = 0; axis < max_rank; axis++) parameters.axes[axis] = describe_axis(view, axis);
    parameters.inputs = describe_side(view, &Window::length);
    parameters.outputs = describe_side(view, &Window::outputs);
    parameters.inner = view.inner;
}

// Into boxes that each hold a run of tasks. Several items go together only if both of their sides fit.
void GpuLayer::add(GpuKernel &kernel, const GpuVariant &variant, Side side, Range items, const Bind &bind) const {
    Box whole{Range{0, view_.inner}};
    for (int axis = 0; axis < max_rank; axis++)
        whole[axis + 1] = {0, side == Side::Inputs ? view_.windows[axis].length : view_.windows[axis].outputs};
    whole[item_axis] = items;
    std::array<int64_t, item_axis + 1> step{1};
    for (int axis = 1; axis <= item_axis; axis++) step[axis] = step[axis - 1] * whole[axis - 1].size();

    const auto start_of = [&](const Box &box) {
        Start start{box[item_axis].begin * view_.item_inputs() + box[channel_axis].begin,
                    box[item_axis].begin * view_.item_outputs() + box[channel_axis].begin, 0};
        for (int axis = 0; axis <= item_axis; axis++) start.task += box[axis].begin * step[axis];
        return start;
    };
    const std::function<void(Box, int)> cut = [&](Box box, int axis) {
        const int64_t span = axis == item_axis ? std::max(view_.item_inputs(), view_.item_outputs()) : step[axis];
        const int64_t piece = std::max<int64_t>(most_ / span, 1);
        for (int64_t begin = whole[axis].begin; begin < whole[axis].end; begin += piece) {
            box[axis] = {begin, std::min(begin + piece, whole[axis].end)};
            step[axis] > most_ ? cut(box, axis - 1) : launch(kernel, variant, box, bind(start_of(box)));
        }
    };
    cut(whole, item_axis);
}

void GpuLayer::launch(GpuKernel &kernel, const GpuVariant &variant, const Box &box,
                      const ByRole<Binding> &tensors) const {
    Parameters p = parameters;
    if (box[item_axis].size() == 1) p.inputs.item = p.outputs.item = 0;  // They may not fit.
    p.first_plane = box[item_axis].begin * view_.inner + box[channel_axis].begin;
    p.tasks = 1;
    for (int axis = 0; axis < max_rank; axis++) {
        p.axes[axis].first = box[axis + 1].begin;
        p.axes[axis].count = gpu_divisor(box[axis + 1].size());
        p.tasks *= box[axis + 1].size();
    }
    const bool in_teams = variant.form == GpuForm::Team;
    const std::string description = in_teams ? form_teams(p, box) : share_planes(p, box);
    if (kernel.description.empty()) kernel.description = description;

    GpuConstants<int64_t> c = constants;
    c.wide = wide_ && !in_teams ? 1 : 0;
    if (in_teams && view_.is_global()) c.geometry = static_cast<int64_t>(GpuGeometry::Global);
    std::vector<int64_t> scalars;
    const auto append = [&](const std::string &, int64_t value, int /*bits*/ = 0) { scalars.push_back(value); };
    c.each(append);
    const size_t constant_count = scalars.size();
    p.each(append);
    const EntryPoint function = entry_points(target_)[std::ranges::find(gpu_variants, variant) - gpu_variants.begin()];
    if (function == nullptr) throw Failure(POOLTUNE_NOT_TUNED, why_no_general(target_, view_.dtype));
    add_launch(kernel, target_, reinterpret_cast<pooltune_gpu_function *>(function), tensors, scalars, constant_count);
    if (c.wide == 0 || target_ != Target::Cuda) return;
    for (const Binding &tensor : tensors)
        if (tensor.role != POOLTUNE_GPU_WORKSPACE && tensor.element_bytes > 0)
            kernel.alignment.at(tensor.role) = std::min(gpu_planes * tensor.element_bytes, widest_access_bytes);
}

// A thread's planes are channels if they make a vector. Or else they are items, unless channels leave fewer of them
// idle and still fill whole sectors.
std::string GpuLayer::share_planes(Parameters &p, const Box &box) const {
    const int64_t items = box[item_axis].size(), channels = box[channel_axis].size();
    const bool by_channels = wide_ || (channels * element_bytes(view_.dtype) >= gpu_planes * gpu_sector_bytes &&
                                       round_up(channels, gpu_planes) * items < round_up(items, gpu_planes) * channels);
    p.planes_are_channels = by_channels ? 1 : 0;
    p.planes = by_channels ? channels : items;
    const int64_t threads = ceil_div(p.planes, gpu_planes);
    p.spacing = wide_ ? 1 : threads;
    for (auto *side : {&p.inputs, &p.outputs}) side->plane = p.spacing * (by_channels ? 1 : side->item);
    p.channels = gpu_divisor(by_channels ? threads : channels);
    p.tasks *= threads * (by_channels ? items : channels);
    return concat(wide_ ? "a vector of " : "", gpu_planes, by_channels ? " channels" : " items", " per thread");
}

// Joining a team's partials is serial, so a team is only as large as filling the GPU and whole sectors takes.
std::string GpuLayer::form_teams(Parameters &p, const Box &box) const {
    const int64_t channels = box[channel_axis].size();
    p.channels = gpu_divisor(channels);
    p.tasks *= channels * box[item_axis].size();
    const int block_bits = ceil_log2(gpu_block_threads);
    const int channel_bits = ceil_log2(std::min(channels, warp_threads) + 1) - 1;
    const int sector_bits = ceil_log2(gpu_sector_bytes / element_bytes(view_.dtype));
    const int wanted = std::max(ceil_log2(ceil_div(gpu_busy_threads, p.tasks)), sector_bits - channel_bits);
    const int size_bits = std::min({wanted, ceil_log2(ceil_div(view_.taps(), gpu_reduce_unroll)),
                                    block_bits - std::min(channel_bits, sector_bits)});
    p.team_size_bits = size_bits;
    p.team_spacing_bits = std::min(channel_bits, block_bits - size_bits);
    return concat("teams of ", 1 << size_bits);
}

}  // namespace pooltune::internal::general
