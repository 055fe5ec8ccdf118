#include "schedules/rules.h"

#include <bit>

#include "problem/varying.h"
#include "schedules/gpu/schedules.h"
#include "schedules/tiling.h"

namespace pooltune::internal {
namespace {

using Verdict = std::optional<std::string_view>;

constexpr int64_t max_stack_bytes = max_frame_bytes / 2;
constexpr int64_t max_unrolled_vectors = 160;
constexpr int64_t max_unrolled_taps = 1300;
constexpr int64_t max_taps_in_a_row = 40;  // On three axes together, this also keeps a sum's error under 1e-5.
constexpr std::string_view too_much_code = "the tile unrolls into too much code";
constexpr std::string_view too_much_stack = "the tile needs over 64 KB of stack";

// Reduce has no borders, and shares nothing between windows.
bool has_large_windows(const View &view) {
    return view.taps() >= 12 && std::ranges::all_of(view.windows, [](const Window &w) {
               return (w.adaptive || !w.is_clipped()) && w.dilation == 1 && w.outputs * w.kernel <= 2 * w.length;
           });
}

Verdict check_algorithm(const KernelSpec &spec, Algorithm algorithm) {
    const bool backward = is_backward(spec.pass);
    const bool global = spec.view.is_global();
    const bool winners = spec.pass == Pass::Backward && spec.view.op == Op::Max;
    const Window &w = spec.view.windows[0];
    const bool is_wide_line =
        pooled_rank(spec.view) == 1 && w.stride == 1 && w.kernel > 8 && uses_doubling(w) && !global;
    const auto unless = [](bool holds, std::string_view rule) { return holds ? Verdict() : rule; };
    switch (algorithm) {
        case Algorithm::Separable:
            if (is_adaptive(spec.view) && spec.pass == Pass::BackwardFromXY)
                return "adaptive windows cannot be gathered from x and y";
            return unless(!global, "separable is for sliding windows");
        case Algorithm::Staged:
            return unless(
                (pooled_rank(spec.view) > 1 || is_wide_line) && !sends_by_tap(spec),
                "staged is for two or three axes or one wide window, and not for the backward pass of max or lp");
        case Algorithm::Scatter: return unless(winners && !global, "scatter is for the backward pass of sliding max");
        case Algorithm::Reduce:
            return unless(!backward && (global || has_large_windows(spec.view)),
                          "reduce is for the forward passes of global pooling, and of unpadded windows of 12 taps or "
                          "more that overlap by about half at most");
        default:
            if (spec.pass == Pass::BackwardFromXY && spec.view.ties != Ties::All)
                return "broadcast from x and y needs ties: all";
            return unless(global && backward, "broadcast is for the backward pass of global pooling");
    }
}

Verdict check_knobs(const KernelSpec &spec, const Schedule &s) {
    if (s.compare == Compare::Keys) return "keys are for GPUs";
    if (s.start == Start::Along && !can_start_across(spec, s.algorithm, s.lanes)) return "the order of axes is fixed";
    if (s.group > 0 &&
        (s.lanes == Lanes::Channels || (s.algorithm != Algorithm::Scatter && s.algorithm != Algorithm::Reduce))) {
        return "groups are for scatter and reduce along rows or planes";
    }
    if (s.vector_width > 16 &&
        s.vector_width * (s.lanes == Lanes::Channels ? element_bytes(spec.view.dtype) : lane_bytes(spec)) > 64)
        return "a vector may have at most 64 bytes";
    if (s.group > 16 || s.unroll > 16) return "group and unroll may be at most 16";
    if (s.lanes != Lanes::Channels && s.channel_block > 0) return "only lanes along channels have a channel_block";
    if (s.lanes == Lanes::Planes && s.tile_width > 0) return "lanes along planes need whole rows";
    return std::nullopt;
}

Verdict check_varying_family(const KernelSpec &spec, Lanes lanes) {
    if (is_gpu(spec.target)) return "on a GPU, sizes that vary run the general kernel";
    if (reads_xy(spec.view.op, spec.pass))
        return "over sizes that vary, passes that read x and y run the general kernel";
    const Windows &windows = spec.view.windows;
    if (std::ranges::count(windows, Varies::Whole, &Window::varies) > 0)
        return "global pooling over sizes that vary runs the general kernel";
    return lanes == Lanes::Planes && !windows[0].is_fixed() ? "lanes along planes need rows of one length" : Verdict();
}

Verdict check_varying_tiles(const KernelSpec &spec, const Schedule &s) {
    const std::array steps{s.tile_width, s.tile_height, s.tile_depth};
    for (int axis = 0; axis < max_rank; axis++) {
        if (spec.view.windows[axis].is_fixed()) continue;
        if (steps[axis] == 0) return "an axis that varies must be cut into tiles";
        if (steps[axis] > least_steps(spec, axis) && !tiles_stop(spec, s.algorithm, s.lanes, axis))
            return "the tile is larger than the smallest example";
        if (steps[axis] > max_varying_tile(axis)) return "where sizes vary, tiles are at most 64 wide and 32 high";
    }
    return std::nullopt;
}

Verdict check_operator(const KernelSpec &spec, Lanes lanes) {
    const View &view = spec.view;
    if (view.op == Op::Unpool) return "unpooling runs the general kernel";
    if (takes_logarithms(spec) && view.dtype == DataType::F64) return "in f64, only a p of 1 or 2 needs no libm";
    if (!reads_xy(view.op, spec.pass)) return std::nullopt;
    const Window &w = view.windows[0];
    const bool loads_densely = lanes == Lanes::Rows && (w.stride == 1 || (view.inner == 1 && w.stride <= 8));
    return lanes == Lanes::Channels || loads_densely ? Verdict() : "x cannot be loaded along those lanes";
}

Verdict check_doubling_in_scratch(const KernelSpec &spec, const Schedule &s, const Tiling &tiling) {
    if (tiling.cuts[0].is_whole() || tiling.run(tiling.result) < s.vector_width)
        return "one axis is staged in tiles of at least a vector, and less than all";
    if (s.borders == Borders::Peeled) return "one staged axis has no borders to peel";
    const int64_t spans = std::bit_width(static_cast<uint64_t>(spec.view.windows[0].kernel));
    const int64_t words = spec.pass == Pass::ForwardTraining ? 2 : spec.view.op == Op::Max ? 1 : 2;
    return tiling.run(tiling.source) * spans * words * lane_bytes(spec) > max_stack_bytes ? too_much_stack : Verdict();
}

Verdict check_adaptive_gather(const KernelSpec &spec, const Schedule &s, const Tiling &tiling) {
    if (s.lanes != Lanes::Channels || !tiling.is_whole_image())
        return "adaptive windows are gathered along channels, a whole image at a time";
    const int64_t tests = adaptive_tests(spec.view);
    return tests * std::max(s.vector_width / machine_lanes(spec), 1) > max_unrolled_taps / 2 ? too_much_code
                                                                                             : Verdict();
}

Verdict check_by_axes(const KernelSpec &spec, const Schedule &s, const Tiling &tiling) {
    if (pooled_rank(spec.view) == 1 && s.algorithm == Algorithm::Staged)
        return s.lanes == Lanes::Rows ? check_doubling_in_scratch(spec, s, tiling) : "one axis is staged along rows";
    const bool gathers = sends_by_tap(spec);
    if (gathers && spec.view.taps() > 125) return "gathering is for windows of at most 125 taps";
    if (gathers && is_adaptive(spec.view)) return check_adaptive_gather(spec, s, tiling);
    const auto vectors = [&](const Box &box) { return unrolled_vectors(tiling, s, box); };
    int64_t free_taps = 1;
    int64_t packed_taps = 0;
    for (int axis = 0; axis < max_rank; axis++) {
        const auto [spreads, doubles, kernel, taps, line] = UnrolledAxis(spec, tiling, axis);
        if (!doubles && kernel > max_taps_in_a_row) return "the kernel is too long to unroll";
        if (spreads && spec.view.windows[axis].stride > max_taps_in_a_row) return "the stride is too long to unroll";
        if (s.algorithm == Algorithm::Staged && axis >= tiling.packed) {
            if (line > 40 || line * taps > max_unrolled_taps / 2) return too_much_code;
        } else if (axis < tiling.packed && !gathers) {
            packed_taps += taps;
        } else {
            free_taps *= taps;
        }
    }
    const int64_t copies = (spec.pass == Pass::ForwardTraining ? 2 : 1) * (s.borders == Borders::Peeled ? 2 : 1);
    // Up to two of the machine's vectors count as one. A power takes a log and an exp.
    const int64_t registers =
        spec.view.dtype == DataType::F32 ? 1 : std::max(s.vector_width / machine_lanes(spec) / 2, 1);
    const int64_t budget = max_unrolled_taps / copies / registers / (takes_logarithms(spec) ? 2 : 1);
    const int64_t run_vectors = std::max(vectors(tiling.source), vectors(tiling.result));
    if (s.algorithm == Algorithm::Staged) {
        if (pooled_rank(spec.view) <= tiling.packed) return "staged needs an axis outside the lanes";
        if (tiling.run(tiling.result) < s.vector_width) return "staged needs a run of at least one vector";
        if (run_vectors > 48 || run_vectors * packed_taps > max_unrolled_taps / 2) return too_much_code;
        Box box = tiling.source;
        int64_t bytes = 0;
        for (int axis = 0; axis + 1 < pooled_rank(spec.view); axis++) {
            box[axis] = tiling.result[axis];
            if (axis + 1 >= tiling.packed)
                bytes += tiling.elements(box) * lane_bytes(spec) * (spec.pass == Pass::ForwardTraining ? 2 : 1);
        }
        return bytes > max_stack_bytes ? too_much_stack : Verdict();
    }
    double unrolled = 1;  // Values in registers are unrolled over their holes too.
    for (int axis = 0; axis < max_rank && tiling.packed == 0; axis++) unrolled *= share_read(spec, tiling, axis);
    const auto sources =
        static_cast<int64_t>(unrolled * static_cast<double>(vectors(tiling.source) * tiling.runs(tiling.source)));
    const int64_t results = vectors(tiling.result) * tiling.runs(tiling.result);
    const bool shuffles_last = tiling.packed == 1 && axis_order(spec, s).front() > 0 && !is_backward(spec.pass);
    if (shuffles_last && !spec.view.varies() && tiling.runs(tiling.result) == 1 &&
        sources <= 2 * max_unrolled_vectors && sources + run_vectors * packed_taps <= budget) {
        return std::nullopt;  // One row, whose loads are each used once.
    }
    if (sources > max_unrolled_vectors || results > max_unrolled_vectors / 2) return too_much_code;
    if (reads_xy(spec.view.op, spec.pass) && (spec.view.taps() > 32 || sources * spec.view.taps() > budget / 4))
        return too_much_code;
    const int64_t lines = std::max(run_vectors * tiling.runs(tiling.result), results);
    return lines * free_taps + std::max(sources, results) * packed_taps > budget ? too_much_code : Verdict();
}

Verdict check_scatter(const KernelSpec &spec, const Schedule &s, const Tiling &tiling) {
    const int64_t run = tiling.run(tiling.source);
    const bool slabs = scatters_by_slabs(tiling, std::max(s.group, 1));
    const int64_t targets = (run + (tiling.packed == 0 ? 0 : 16)) * (slabs ? tiling.source[tiling.packed].size() : 1);
    if (spec.view.taps() > 1 << 20) return "the window is too large to scatter";
    if (scatters_in_place(spec, s)) {
        if (element_bytes(spec.view.dtype) < 4) return too_much_stack;  // Sums must be kept in f32.
        if (tiling.cuts[channel_axis].overlaps())
            return "an image this large needs a channel_block that divides its channels";
        if (s.prefetch > 0) return "an image this large is scattered in place, with no prefetch";
        return targets * 4 > max_stack_bytes ? too_much_stack : Verdict();
    }
    if (run > (tiling.packed == 0 ? 64 : 64 * s.vector_width)) return too_much_code;
    const int64_t bytes = (tiling.elements(tiling.result) + 48 + 2 * targets) * std::max(s.group, 1) * lane_bytes(spec);
    return bytes > max_stack_bytes ? too_much_stack : Verdict();
}

Verdict check_reduce(const KernelSpec &spec, const Schedule &s, const Tiling &tiling) {
    const int64_t channels = tiling.cuts[channel_axis].tile;
    if (s.lanes == Lanes::Planes) return "reduce has no lanes along planes";
    if (s.group > 0 && !spec.view.is_global()) return "reduce has groups only in global pooling";
    if (tiling.runs(tiling.result) > 1) return "a tile of reduce has one window along each axis outside the lanes";
    if (s.lanes == Lanes::Channels) return channels > 2048 ? too_much_stack : Verdict();
    const ReduceShape shape(spec, s);
    if (shape.lines == 0) return "a vector is longer than the window";
    const int64_t vectors = channels * shape.members;
    return vectors > 16 || vectors * s.unroll > 64 ? too_much_code : Verdict();
}

}  // namespace

Verdict broken_family_rule(const KernelSpec &spec, Algorithm algorithm, Lanes lanes) {
    if (algorithm != Algorithm::General && spec.view.varies()) {
        if (const Verdict verdict = check_varying_family(spec, lanes)) return verdict;
    }
    if (is_gpu(spec.target)) return gpu::broken_family_rule(spec, algorithm, lanes);
    if (algorithm == Algorithm::General) return std::nullopt;
    if (pooled_rank(spec.view) == 0) return "nothing is pooled";
    if (const Verdict verdict = check_algorithm(spec, algorithm)) return verdict;
    if (const Verdict verdict = check_operator(spec, lanes)) return verdict;
    if (lanes == Lanes::Channels)
        return spec.view.inner < 4 ? "lanes along channels need 4 channels, stored last" : Verdict();
    if (spec.view.inner > 24) return "there are too many channels for lanes along rows or planes";
    return lanes == Lanes::Planes && pooled_rank(spec.view) < 2 ? "lanes along planes need two pooled axes" : Verdict();
}

Verdict broken_rule(const KernelSpec &spec, const Schedule &s) {
    if (s.algorithm == Algorithm::General) return s == Schedule{} ? Verdict() : "general has no knobs";
    if (is_gpu(spec.target))
        return spec.view.varies() ? check_varying_family(spec, s.lanes) : gpu::broken_rule(spec, s);
    if (const Verdict verdict = gpu::misplaced_knob(s)) return verdict;
    if (s.vector_width == 0) return "vector_width is missing";
    if (const Verdict verdict = broken_family_rule(spec, s.algorithm, s.lanes)) return verdict;
    if (const Verdict verdict = check_knobs(spec, s)) return verdict;
    if (const Verdict verdict = check_varying_tiles(spec, s)) return verdict;
    const int64_t largest = max_index / std::max(s.group, 1);
    if (spec.view.item_inputs() > largest || spec.view.item_outputs() > largest)
        return "an item is too large for 32-bit indices";
    for (const Window &w : spec.view.windows) {
        if (!w.is_whole() && std::max(w.reach(), w.stride) > 4096) return "the window reaches too far";
        if (w.adaptive && std::max(w.length, w.outputs) > 2048) return "an adaptive axis is too long";
    }

    const Tiling tiling(spec, s);
    if (s.lanes == Lanes::Channels && tiling.cuts[channel_axis].tile < s.vector_width)
        return "a vector is wider than the channels";
    for (int axis = 0; axis < max_rank; axis++) {
        if (spec.view.windows[axis].adaptive && !tiling.cuts[axis].is_whole() && s.algorithm != Algorithm::Reduce)
            return "an adaptive axis cannot be cut";
    }
    if (tiling.elements(tiling.source) == 0) return "no window reads the tile";
    if (s.borders == Borders::Peeled && tiling.is_whole_image()) return "a single tile has no borders to peel";
    switch (s.algorithm) {
        case Algorithm::Scatter: return check_scatter(spec, s, tiling);
        case Algorithm::Reduce: return check_reduce(spec, s, tiling);
        case Algorithm::Broadcast: {
            const int64_t vectors =
                tiling.packed == 0 ? tiling.cuts[0].tile : tiling.run(tiling.result) / s.vector_width;
            return vectors > 64 ? too_much_code : Verdict();
        }
        default: return check_by_axes(spec, s, tiling);
    }
}

}  // namespace pooltune::internal
