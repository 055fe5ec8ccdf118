#include <bit>

#include "problem/kernel_abi.h"
#include "schedules/gpu/schedules.h"
#include "schedules/gpu/tiles.h"

namespace pooltune::internal::gpu {
namespace {

using Verdict = std::optional<std::string_view>;

constexpr std::string_view too_much_code = "a thread's tile is too much code";
constexpr int64_t max_code = 1500;

// Addresses and loads in flight need the other half.
int64_t registers_for_values(int block_threads) {
    return (block_threads > small_block_threads ? large_block_registers : 255) / 2;
}

// `schedule` without the knobs that its algorithm ignores.
Schedule used_knobs(const KernelSpec &spec, const Schedule &s) {
    Schedule used{.algorithm = s.algorithm, .lanes = s.lanes, .vector_width = s.vector_width};
    used.block_threads = s.block_threads;
    if (s.algorithm != Algorithm::Separable) used.unroll = s.unroll;
    if (s.algorithm == Algorithm::Reduce) {
        used.team = s.team;
        used.exchange = s.exchange;
    }
    if (spec.view.is_global()) return used;
    used.tile_width = s.tile_width;
    used.tile_height = s.tile_height;
    used.tile_depth = s.tile_depth;
    if (has_keys(spec)) used.compare = s.compare;
    if (s.algorithm == Algorithm::Separable && is_backward(spec.pass)) used.phases = s.phases;
    if (s.algorithm == Algorithm::Staged) {
        used.channel_block = s.channel_block;
        used.group = s.group;
    }
    return used;
}

Verdict check_global(const KernelSpec &spec, const Schedule &s) {
    if (s.lanes == Lanes::Rows && spec.view.windows[0].length % s.vector_width != 0)
        return "vector_width does not divide the plane";
    if (s.unroll > 16) return "unroll is at most 16";
    if (s.algorithm == Algorithm::Broadcast && !reads_xy(spec.view.op, spec.pass)) return {};
    const int64_t values = int64_t{std::max(s.unroll, 1)} * s.vector_width;
    const int copies = is_backward(spec.pass) ? 2 : 1;
    if ((values * copies + power_cost(spec.view) / 2) * value_bytes(spec.view) / 4 >
        registers_for_values(s.block_threads))
        return "a thread's loads do not fit in its registers";
    if (values * power_cost(spec.view) > max_code) return too_much_code;
    if (s.algorithm == Algorithm::Broadcast) return {};
    if (!std::has_single_bit(static_cast<unsigned>(s.block_threads))) return "block_threads must be a power of two";
    if (!std::has_single_bit(static_cast<unsigned>(s.team)) || s.team > s.block_threads)
        return "team must be a power of two, and at most block_threads";
    if (s.exchange == Exchange::Warp) {
        if (spec.target != Target::Cuda) return "only CUDA exchanges within warps";
        if (members_in_warp(s) == 1) return "no two threads of a team share a warp";
    }
    constexpr int levels = 2;
    const int partial_bytes = value_bytes(spec.view) + 4;
    const int64_t partials = int64_t{s.block_threads} * (s.lanes == Lanes::Channels ? s.vector_width : 1);
    return partials * levels * partial_bytes > max_shared_bytes(spec.target)
               ? "the partial results do not fit in shared memory"
               : Verdict();
}

Verdict check_sliding(const KernelSpec &spec, const Schedule &s) {
    for (const Window &w : spec.view.windows) {
        if (std::max(w.reach(), w.stride) > 1024) return "the window reaches too far";
    }
    if (s.channel_block % s.vector_width != 0) return "vector_width does not divide channel_block";
    if (s.group > 256 || s.unroll > 64) return "group is at most 256 and unroll at most 64";
    if (s.phases == Phases::Apart && (s.tile_width != 1 || spec.view.windows[0].stride == 1))
        return "phases go apart only with a stride above 1 and a tile_width of 1";
    if (s.phases == Phases::Apart && settles_ties(spec)) return "phases go apart only where ties need no settling";
    const Tiles tiles(spec, s);
    if (tiles.shared_bytes > max_shared_bytes(spec.target)) return "a block's tile does not fit in shared memory";
    for (const Step &step : tiles.steps) {
        if (volume(step.tile) > max_code || std::ranges::max(sizes(step.source)) > max_code) return too_much_code;
        const Work needed = work(spec, step);
        if (needed.code > max_code) return too_much_code;
        if (needed.registers > registers_for_values(s.block_threads))
            return "a thread's tile does not fit in its registers";
    }
    const int widest = std::max(tiles.steps.front().load_width, tiles.steps.back().store_width);
    return widest < s.vector_width ? "vector_width divides neither the loads' rows nor the stores'" : Verdict();
}

}  // namespace

Verdict broken_family_rule(const KernelSpec &spec, Algorithm algorithm, Lanes lanes) {
    if (algorithm == Algorithm::General) return {};
    const View &view = spec.view;
    if (view.op == Op::Unpool) return "unpooling runs the general kernel";
    if (is_adaptive(view)) return "on a GPU, uneven adaptive windows run the general kernel";
    if (algorithm == Algorithm::Scatter) return "GPUs gather";
    if (view.is_global() &&
        algorithm != (is_backward(spec.pass) && !settles_ties(spec) ? Algorithm::Broadcast : Algorithm::Reduce))
        return "global pooling reduces forward and to settle ties, and otherwise broadcasts backward";
    if (!view.is_global() && algorithm != Algorithm::Separable && algorithm != Algorithm::Staged)
        return "that algorithm is for global pooling";
    if (algorithm == Algorithm::Staged && (pooled_rank(view) < 2 || sends_by_tap(spec)))
        return "staging needs two pooled axes that can be taken one after the other";
    if (lanes != (view.inner == 1 ? Lanes::Rows : Lanes::Channels))
        return "on a GPU, lanes run along whatever is contiguous";
    if (std::max(view.item_inputs(), view.item_outputs()) > POOLTUNE_GPU_MAX_ELEMENTS)
        return "an item is too large for 32-bit indices";
    return {};
}

Verdict broken_rule(const KernelSpec &spec, const Schedule &s) {
    if (const Verdict verdict = gpu::broken_family_rule(spec, s.algorithm, s.lanes)) return verdict;
    if (s != used_knobs(spec, s)) return "it sets a knob that its algorithm does not use on a GPU";
    if (s.vector_width < 1 || s.vector_width * element_bytes(spec.view.dtype) > widest_access_bytes)
        return "a GPU's vector has from one element to 16 bytes";
    if (s.lanes == Lanes::Channels && spec.view.inner % s.vector_width != 0)
        return "vector_width does not divide the channels";
    if (s.block_threads == 0 || s.block_threads % warp_threads != 0 || s.block_threads > max_block_threads)
        return "block_threads must be a multiple of 32, up to 1024";
    return spec.view.is_global() ? check_global(spec, s) : check_sliding(spec, s);
}

Verdict misplaced_knob(const Schedule &s) {
    if (s.vector_width == 1 || s.vector_width == 2) return "a CPU's vector_width is 4, 8 or 16";
    if (s.block_threads != 0 || s.team != 0 || s.exchange != Exchange{} || s.phases != Phases{})
        return "it sets a knob that is for GPUs";
    return {};
}

}  // namespace pooltune::internal::gpu
