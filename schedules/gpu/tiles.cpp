#include "schedules/gpu/tiles.h"

#include <numeric>

namespace pooltune::internal::gpu {
namespace {

// The results along `axis` in `steps` windows, or strides for backward. No steps means all.
int64_t tile_extent(const KernelSpec &spec, int axis, int64_t steps, int64_t extent) {
    const int64_t phase = spec.pass == Pass::Backward ? spec.view.windows[axis].stride : 1;
    return steps == 0 ? extent : std::min(steps * phase, extent);
}

int64_t source_advance(const KernelSpec &spec, int axis, int64_t results) {
    const int64_t stride = spec.view.windows[axis].stride;
    return spec.pass == Pass::Backward ? results / stride : results * stride;
}

int common_width(int64_t widest, std::initializer_list<int64_t> lengths) {
    for (const int64_t length : lengths) widest = std::gcd(widest, length);
    return static_cast<int>(widest);
}

// Along the vector axis, the step's source has rows of `source_row` and its destination rows of `result_row`. Both are
// also multiples of wherever a block starts in them.
Step make_step(const KernelSpec &spec, const Schedule &schedule, Step step, int64_t source_row, int64_t result_row) {
    for (int axis = 0; axis < axes; axis++) {
        const int64_t tile = step.tile[axis];
        step.pools[axis] = step.pools[axis] && !spec.view.windows[axis].is_identity();
        step.source[axis] = step.pools[axis] ? tile_source(spec.view.windows[axis], tile, spec.pass) : Range{0, tile};
        step.advance[axis] = step.pools[axis] ? source_advance(spec, axis, tile) : tile;
    }
    if (step.phases > 1) {
        step.source[0] = {1 - outputs_in_reach(spec.view.windows[0]), 1};
        step.advance[0] = 1;
    }
    const int axis = schedule.lanes == Lanes::Rows ? 0 : channel_axis;
    step.load_width =
        common_width(schedule.vector_width, {source_row, step.count(axis) * step.phases > 1 ? step.advance[axis] : 0});
    step.store_width = common_width(schedule.vector_width, {result_row, step.region[axis], step.tile[axis]});
    Range &loaded = step.source[axis];
    loaded = {floor_div(loaded.begin, step.load_width) * step.load_width, round_up(loaded.end, step.load_width)};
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
    tiles.shared_bytes = volume(held) * (element_bytes(spec.view.dtype) + positions);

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

bool gathers_winners(const KernelSpec &spec) {
    return spec.view.op == Op::Max && spec.pass == Pass::Backward;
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
    if (spec.pass == Pass::Backward) std::swap(source, result);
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
    if (pass == Pass::Backward || w.dilation > 1 || w.kernel < 4 || w.kernel > 48) return false;
    return joins_with_spans(w, tile) < tile * (w.kernel - 1);
}

bool loops_over_rows(const View &view, const Step &step) {
    return tests_per_row(view, step) * step.source[1].size() * step.source[2].size() > 600;
}

Work work(const KernelSpec &spec, const Step &step) {
    Extents held = sizes(step.source);
    const int64_t row = held[0] * held[channel_axis];
    const int64_t rows = held[1] * held[2];
    if (gathers_winners(spec)) {
        const int64_t tests = tests_per_row(spec.view, step);
        const int64_t registers = volume(step.tile) + 2 * row;
        if (loops_over_rows(spec.view, step)) return {tests * rows, tests + 2 * row, registers};
        const Windows &w = spec.view.windows;
        const int64_t row_taps = step.phases > 1 ? outputs_in_reach(w[0]) * w[0].stride : w[0].kernel;
        const int64_t hits = volume(step.tile) * row_taps * w[1].kernel * w[2].kernel / product(w, &Window::stride);
        return {hits, (tests + 2 * row) * rows / 2, registers};
    }
    Work total{.code = row * rows, .registers = step.pools[0] ? 0 : row * rows};
    for (int axis = 0; axis < max_rank; axis++) {
        if (!step.pools[axis]) continue;
        const Window &w = spec.view.windows[axis];
        const int64_t taps = spec.pass == Pass::Backward ? ceil_div(w.kernel, w.stride) : w.kernel;
        held[axis] = step.tile[axis];
        const bool spans = shares_spans(w, held[axis], spec.pass);
        total.joins += volume(held) / held[axis] * (spans ? joins_with_spans(w, held[axis]) : held[axis] * (taps - 1));
        total.code += volume(held) * taps;
        total.registers = std::max(total.registers, volume(held));
    }
    total.registers = total.registers * (spec.pass == Pass::ForwardTraining ? 2 : 1) + row;
    return total;
}

}  // namespace pooltune::internal::gpu
