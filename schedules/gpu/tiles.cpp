#include "schedules/gpu/tiles.h"

#include <numeric>

#include "schedules/gpu/schedules.h"

namespace pooltune::internal::gpu {
namespace {

// The results along `axis` in `steps` windows, or strides for backward. No steps means all.
int64_t tile_extent(const KernelSpec &spec, int axis, int64_t steps, int64_t extent) {
    const int64_t phase = is_backward(spec.pass) ? spec.view.windows[axis].stride : 1;
    return steps == 0 ? extent : std::min(steps * phase, extent);
}

int64_t source_advance(const KernelSpec &spec, int axis, int64_t results) {
    const int64_t stride = spec.view.windows[axis].stride;
    return is_backward(spec.pass) ? results / stride : results * stride;
}

int common_width(int64_t widest, std::initializer_list<int64_t> lengths) {
    for (const int64_t length : lengths) widest = std::gcd(widest, length);
    return static_cast<int>(widest);
}

Range whole_vectors(const Range &range, int width) {
    return {floor_div(range.begin, width) * width, round_up(range.end, width)};
}

// A tile's own cells, and to settle ties, all that its outputs read.
Range inputs_along(const KernelSpec &spec, const Step &step, int axis) {
    const Range own{0, step.tile[axis]}, outputs = step.source[axis];
    if (!settles_ties(spec) || !step.pools[axis]) return own;
    const Window &w = spec.view.windows[axis];
    return {std::min(own.begin, w.cell(outputs.begin, 0)),
            std::max(own.end, w.cell(outputs.end - 1, w.kernel - 1) + 1)};
}

// Along the vector axis, the step's source has rows of `source_row` and its destination rows of `result_row`. Both are
// also multiples of wherever a block starts in them.
Step make_step(const KernelSpec &spec, const Schedule &schedule, Step step, int64_t source_row, int64_t result_row) {
    for (int axis = 0; axis < axes; axis++) {
        const int64_t tile = step.tile[axis];
        step.pools[axis] = step.pools[axis] && !spec.view.windows[axis].is_identity();
        step.source[axis] = step.pools[axis] ? tile_source(spec.view.windows[axis], tile, spec.pass) : Range{0, tile};
        step.advance[axis] = step.pools[axis] ? source_advance(spec, axis, tile) : tile;
        if (reads_xy(spec.view.op, spec.pass)) step.inputs[axis] = inputs_along(spec, step, axis);
    }
    if (step.phases > 1) {
        step.source[0] = {1 - outputs_in_reach(spec.view.windows[0]), 1};
        step.advance[0] = 1;
    }
    const int axis = schedule.lanes == Lanes::Rows ? 0 : channel_axis;
    step.load_width =
        common_width(schedule.vector_width, {source_row, step.count(axis) * step.phases > 1 ? step.advance[axis] : 0});
    step.store_width = common_width(schedule.vector_width, {result_row, step.region[axis], step.tile[axis]});
    step.source[axis] = whole_vectors(step.source[axis], step.load_width);
    step.inputs[axis] = whole_vectors(step.inputs[axis], step.store_width);
    return step;
}

void stage(Tiles &tiles, const KernelSpec &spec, const Schedule &schedule) {
    const Tiling tiling(spec, schedule);
    for (int axis = 0; axis <= channel_axis; axis++) tiles.block[axis] = tiling.cuts[axis].tile;
    tiles.block[item_axis] = std::max(schedule.group, 1);
    for (int axis = 0; axis < axes; axis++) {
        tiles.advance[axis] = axis < max_rank ? source_advance(spec, axis, tiles.block[axis]) : tiles.block[axis];
        tiles.shared[axis] = axis == 1 || axis == 2 ? tiling.source[axis] : Range{0, tiles.block[axis]};
    }
    const Extents held = sizes(tiles.shared);
    const int positions = spec.pass == Pass::ForwardTraining ? position_bytes(spec.view.taps()) : 0;
    tiles.shared_bytes = volume(held) * (value_bytes(spec.view) + positions);

    const int along = tiles.vector_axis;
    const int64_t run = std::max(schedule.unroll, 1);
    Step rows{.pools = {true}, .region = held, .tile = {tile_extent(spec, 0, run, held[0]), 1, 1, 1, 1}};
    Step rest{.pools = {false, true, true},
              .region = tiles.block,
              .tile = {1, tile_extent(spec, 1, run, tiles.block[1]), tile_extent(spec, 2, 1, tiles.block[2]), 1, 1}};
    rest.tile[along] = common_width(schedule.vector_width, {tiles.block[along], tiles.result[along]});
    rows.tile[channel_axis] = rest.tile[channel_axis];
    const int64_t source_row = std::gcd(tiles.source[along], tiles.count(along) > 1 ? tiles.advance[along] : 0);
    tiles.steps = {make_step(spec, schedule, rows, source_row, held[along]),
                   make_step(spec, schedule, rest, held[along], tiles.result[along])};
}

int64_t tests_per_row(const View &view, const Step &step) {
    return volume(step.tile) * outputs_in_reach(view.windows[0]);
}

// The ends of the blocks that windows start in, the starts of those after, and one for each window.
int64_t joins_with_spans(const Window &w, int64_t tile) {
    const int64_t last_start = (tile - 1) * w.stride;
    return (last_start / (w.kernel - 1) + 1) * (w.kernel - 2) + last_start + tile;
}

}  // namespace

int64_t volume(const Extents &extents) {
    return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies<>());
}

Extents sizes(const Ranges &ranges) {
    Extents extents{};
    std::transform(ranges.begin(), ranges.end(), extents.begin(), [](const Range &range) { return range.size(); });
    return extents;
}

int64_t Step::threads() const {
    return volume({count(0), count(1), count(2), count(channel_axis), count(item_axis)});
}

Tiles::Tiles(const KernelSpec &spec, const Schedule &schedule)
    : vector_axis(schedule.lanes == Lanes::Rows ? 0 : channel_axis) {
    const auto &[x, y, z] = spec.view.windows;
    source = {x.length, y.length, z.length, spec.view.inner, spec.view.outer};
    result = {x.outputs, y.outputs, z.outputs, spec.view.inner, spec.view.outer};
    if (is_backward(spec.pass)) std::swap(source, result);
    if (schedule.algorithm == Algorithm::Staged) {
        stage(*this, spec, schedule);
        return;
    }
    block = result;
    const bool apart = schedule.phases == Phases::Apart;
    const Extents tile{apart ? 1 : tile_extent(spec, 0, schedule.tile_width, result[0]),
                       tile_extent(spec, 1, schedule.tile_height, result[1]),
                       tile_extent(spec, 2, schedule.tile_depth, result[2]),
                       common_width(schedule.vector_width, {spec.view.inner}), 1};
    steps = {make_step(spec, schedule,
                       {.pools = {true, true, true}, .region = result, .tile = tile, .phases = apart ? x.stride : 1},
                       source[vector_axis], result[vector_axis])};
}

bool shares_spans(const Window &w, int64_t tile, Pass pass) {
    // A span is one chain of joins, and a longer sum might not be accurate enough.
    if (is_backward(pass) || w.dilation > 1 || w.kernel < 4 || w.kernel > 48) return false;
    return joins_with_spans(w, tile) < tile * (w.kernel - 1);
}

bool loops_over_rows(const KernelSpec &spec, const Step &step) {
    const int64_t tests = tests_per_row(spec.view, step) * step.source[1].size() * step.source[2].size();
    return !settles_ties(spec) && tests * (1 + power_cost(spec.view) / 4) > 600;
}

Work work(const KernelSpec &spec, const Step &step) {
    Extents held = sizes(step.source);
    const int64_t row = held[0] * held[channel_axis];
    const int64_t rows = held[1] * held[2];
    const int words = value_bytes(spec.view) / 4;
    const int64_t power = power_cost(spec.view);
    if (sends_by_tap(spec)) {
        const int64_t tests = tests_per_row(spec.view, step), weight = 1 + power / 4;
        const int64_t inputs = volume(sizes(step.inputs));
        const int64_t registers = (volume(step.tile) + 2 * row + inputs + power / 2) * words;
        if (loops_over_rows(spec, step))
            return {tests * rows * (1 + power), tests * weight + 2 * row + inputs, registers};
        const Windows &w = spec.view.windows;
        const int64_t row_taps = step.phases > 1 ? outputs_in_reach(w[0]) * w[0].stride : w[0].kernel;
        const int64_t hits = volume(step.tile) * row_taps * w[1].kernel * w[2].kernel / product(w, &Window::stride);
        const int64_t rivals = settles_ties(spec) ? row * rows * spec.view.taps() : 0;
        return {hits * (1 + power) + rivals, (tests * weight + 2 * row) * rows / 2 + inputs + 2 * rivals, registers};
    }
    // Only the first step raises to a power, and only the last takes a root.
    const int64_t powers = (step.pools[0] ? row * rows : 0) + volume(step.tile);
    Work total{
        .joins = powers * power, .code = row * rows + powers * power / 2, .registers = step.pools[0] ? 0 : row * rows};
    for (int axis = 0; axis < max_rank; axis++) {
        if (!step.pools[axis]) continue;
        const Window &w = spec.view.windows[axis];
        const int64_t taps = is_backward(spec.pass) ? ceil_div(w.kernel, w.stride) : w.kernel;
        held[axis] = step.tile[axis];
        const bool spans = shares_spans(w, held[axis], spec.pass);
        total.joins += volume(held) / held[axis] * (spans ? joins_with_spans(w, held[axis]) : held[axis] * (taps - 1));
        total.code += volume(held) * taps;
        total.registers = std::max(total.registers, volume(held));
    }
    total.registers =
        total.registers * (words + (spec.pass == Pass::ForwardTraining ? 1 : 0)) + (row + power / 2) * words;
    return total;
}

}  // namespace pooltune::internal::gpu
