#include "schedules/tiling.h"

#include <bit>
#include <numeric>

#include "problem/geometry.h"

namespace pooltune::internal {
namespace {

constexpr int64_t enough_parts = 12;
constexpr int64_t varying_parts = 256;

Cut make_cut(int64_t extent, int64_t steps, int64_t phase) {
    return {.extent = extent, .tile = steps == 0 ? extent : std::min(steps * phase, extent), .phase = phase};
}

Range source_range(const Window &w, const Cut &cut, Pass pass) {
    if (cut.is_whole()) return {0, is_backward(pass) ? w.outputs : w.length};
    return tile_source(w, cut.tile, pass);
}

}  // namespace

Range tile_source(const Window &w, int64_t tile, Pass pass) {
    if (!is_backward(pass)) return {w.cell(0, 0), w.cell(tile - 1, w.kernel - 1) + 1};
    return {ceil_div(w.pad_begin - (w.reach() - 1), w.stride), floor_div(tile - 1 + w.pad_begin, w.stride) + 1};
}

Tiling::Tiling(const KernelSpec &spec, const Schedule &schedule) : packed(static_cast<int>(schedule.lanes)) {
    const std::array steps{schedule.tile_width, schedule.tile_height, schedule.tile_depth};
    for (int axis = 0; axis < max_rank; axis++) {
        const Window &w = spec.view.windows[axis];
        cuts[axis] =
            is_backward(spec.pass) ? make_cut(w.length, steps[axis], w.stride) : make_cut(w.outputs, steps[axis], 1);
        cuts[axis].varies = !w.is_fixed();
        cuts[axis].stops = tiles_stop(spec, schedule.algorithm, schedule.lanes, axis);
        if (cuts[axis].varies && steps[axis] > 0) cuts[axis].tile = steps[axis] * cuts[axis].phase;
        result[axis] = {0, cuts[axis].tile};
        source[axis] = source_range(w, cuts[axis], spec.pass);
    }
    cuts[channel_axis] = make_cut(spec.view.inner, schedule.channel_block, 1);

    // Two tiles may round a cell that they share differently, so they stay in one part and run in order.
    for (const int axis : {2, 1, 0, channel_axis}) {
        const Cut &cut = cuts[axis];
        const int64_t count =
            cut.varies ? least_steps(spec, axis) * cut.phase / cut.tile : cut.count() - (cut.overlaps() ? 1 : 0);
        const auto evenness = [](int64_t n) {
            return n >= enough_parts ? 2 * enough_parts : n % 2 == 0 ? enough_parts : n;
        };
        if (evenness(count) <= evenness(parts)) continue;
        split_axis = axis;
        parts = count;
    }
    for (int axis = 0; axis < max_rank && parts == 1; axis++) {
        if (cuts[axis].varies) split_axis = axis;  // Larger sizes than the examples will have tiles to share.
    }
    if (cuts[split_axis].varies) parts = varying_parts;
}

int64_t Tiling::pitch(const Box &box, int axis) const {
    int64_t elements = cuts[channel_axis].tile;
    for (int below = 0; below < axis; below++) elements *= box[below].size();
    return elements;
}

ReduceShape::ReduceShape(const KernelSpec &spec, const Schedule &schedule)
    : members(std::max(schedule.group, 1) * static_cast<int>(Tiling(spec, schedule).cuts[0].tile)),
      fold(schedule.lanes == Lanes::Channels ? 1 : schedule.vector_width),
      lines((spec.view.windows[0].kernel - (spec.view.windows[0].adaptive ? 1 : 0)) / fold),
      has_tail(lines * fold < spec.view.windows[0].kernel),
      rows(spec.view.windows[1].kernel * spec.view.windows[2].kernel),
      lines_per_step(std::max(schedule.unroll, 1)),
      rows_per_step(std::max<int64_t>(lines_per_step / (lines + (has_tail ? 1 : 0)), 1)) {}

double share_read(const KernelSpec &spec, const Tiling &tiling, int axis) {
    if (is_backward(spec.pass) || axis < tiling.packed) return 1;
    const Window &w = spec.view.windows[axis];
    const int64_t cells = tiling.source[axis].size();
    const int64_t read = std::min(ceil_div(cells, std::gcd(w.stride, w.dilation)), tiling.cuts[axis].tile * w.kernel);
    return static_cast<double>(read) / static_cast<double>(cells);
}

bool tiles_stop(const KernelSpec &spec, Algorithm algorithm, Lanes lanes, int axis) {
    return !spec.view.windows[axis].is_fixed() && algorithm == Algorithm::Scatter && axis >= static_cast<int>(lanes);
}

int64_t least_steps(const KernelSpec &spec, int axis) {
    const Window &w = spec.view.windows[axis];
    return is_backward(spec.pass) ? ceil_div(w.least_length, w.stride) : w.least_outputs;
}

int pooled_rank(const View &view) {
    return static_cast<int>(
        std::count_if(view.windows.begin(), view.windows.end(), [](auto &w) { return w != Window{}; }));
}

int64_t adaptive_readers(const View &view) {
    int64_t readers = 1;
    for (const Window &w : view.windows) readers *= longest_adaptive_window(w.outputs, w.length);
    return readers;
}

int lane_bytes(const KernelSpec &spec) {
    const View &view = spec.view;
    if (!is_integer(view.dtype)) return std::max(element_bytes(view.dtype), 4);
    if (view.op == Op::Avg) return integer_sum_bytes(view.taps());
    return spec.pass == Pass::ForwardTraining ? position_bytes(view.taps()) : 1;
}

int machine_lanes(const KernelSpec &spec) {
    return native_lanes(spec.target) * 4 / lane_bytes(spec);
}

bool doubles_in_scratch(const KernelSpec &spec, const Schedule &schedule) {
    return schedule.algorithm == Algorithm::Staged && schedule.lanes == Lanes::Rows && pooled_rank(spec.view) == 1;
}

// Positions need the innermost axis first, to break ties in row-major order.
bool can_start_across(const KernelSpec &spec, Algorithm algorithm, Lanes lanes) {
    if (algorithm != Algorithm::Separable || lanes == Lanes::Channels || pooled_rank(spec.view) < 2) return false;
    if (!is_backward(spec.pass)) return spec.pass == Pass::Forward;
    return spec.view.op == Op::Avg && spec.view.windows[1].stride == 1;
}

bool loads_by_phase(const KernelSpec &spec, const Schedule &schedule) {
    const Window &w = spec.view.windows[0];
    const bool is_strided = w.stride > 1 && w.stride <= 8 && !uses_doubling(w);
    return !is_backward(spec.pass) && schedule.lanes == Lanes::Rows && spec.view.inner == 1 && is_strided;
}

bool copies_outputs(const KernelSpec &spec, const Schedule &schedule) {
    const Window &w = spec.view.windows[0];
    return spec.pass != Pass::BackwardFromXY && spec.view.op != Op::Lp && schedule.lanes == Lanes::Rows &&
           w.kernel <= w.stride && w.stride > 1 && w.dilation == 1;
}

UnrolledAxis::UnrolledAxis(const KernelSpec &spec, const Tiling &tiling, int axis) {
    const Window &w = spec.view.windows[axis];
    spreads = is_backward(spec.pass) && (w.stride > 1 || sends_by_tap(spec));
    doubles = axis < tiling.packed && uses_doubling(w) && !spreads;
    kernel = w.adaptive && is_backward(spec.pass) ? longest_adaptive_window(w.outputs, w.length) : w.kernel;
    taps = doubles   ? 2 * std::bit_width(static_cast<uint64_t>(w.kernel))
           : spreads ? ceil_div(w.kernel, w.stride)
                     : kernel;
    line = w.adaptive ? 1 : tiling.cuts[axis].tile;
}

int64_t unrolled_vectors(const Tiling &tiling, const Schedule &schedule, const Box &box) {
    return tiling.packed == 0 ? 1 : ceil_div(tiling.run(box), schedule.vector_width);
}

int64_t adaptive_tests(const View &view) {
    return view.windows[0].length * adaptive_readers(view);
}

bool scatters_in_place(const KernelSpec &spec, const Schedule &schedule) {
    const Tiling tiling(spec, schedule);
    return schedule.lanes == Lanes::Channels && tiling.is_whole_image() && tiling.elements(tiling.result) > 12'000;
}

bool scatters_by_slabs(const Tiling &tiling, int group) {
    return tiling.packed == 0 || (tiling.packed == 1 && tiling.pitch(tiling.source, 2) * group <= 2048);
}

int weave(const KernelSpec &spec, const Schedule &schedule) {
    const int64_t stride = spec.view.windows[0].stride;
    const bool suits = spec.target == Target::X86_64_V3 && schedule.vector_width == 8 && (stride == 2 || stride == 4);
    return suits && lane_bytes(spec) == 4 && loads_by_phase(spec, schedule) ? static_cast<int>(stride) : 1;
}

bool splits_pairs(const KernelSpec &spec, const Schedule &schedule) {
    const bool only_loads_values = !sends_by_tap(spec) && schedule.algorithm != Algorithm::Broadcast;
    return spec.view.dtype == DataType::BF16 && has_avx2(spec.target) && schedule.lanes == Lanes::Channels &&
           schedule.vector_width > machine_lanes(spec) && only_loads_values;
}

std::vector<int> axis_order(const KernelSpec &spec, const Schedule &schedule) {
    std::vector<int> order(pooled_rank(spec.view));
    std::iota(order.begin(), order.end(), 0);
    if (sends_by_tap(spec) ||
        (schedule.start == Start::Across && can_start_across(spec, schedule.algorithm, schedule.lanes))) {
        std::reverse(order.begin(), order.end());
    }
    return order;
}

Launch launch(const KernelSpec &spec, const Schedule &schedule) {
    if (schedule.algorithm == Algorithm::General || is_gpu(spec.target)) return {};
    const Tiling tiling(spec, schedule);
    Launch result{.group = std::max(schedule.group, 1),
                  .parts = static_cast<int>(tiling.parts),
                  .has_twin = is_x86(spec.target) && spec.view.op == Op::Max && spec.pass != Pass::Backward &&
                              !is_integer(spec.view.dtype)};
    for (int axis = 0; axis < max_rank; axis++) {
        const Cut &cut = tiling.cuts[axis];
        if (cut.varies) result.least_steps[axis] = static_cast<int32_t>(cut.sure_steps());
    }
    return result;
}

}  // namespace pooltune::internal
