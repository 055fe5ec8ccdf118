// Chooses the general GPU kernels for a job, and their constants. One that a kernel does not need keeps its default,
// so that plans share what the driver compiled.
#include "runtime/gpu/general_launches.h"

#include <bit>

#include "runtime/failure.h"

namespace pooltune::internal {
namespace {

using namespace general;
using Side = GpuLayer::Side;

constexpr int64_t team_taps = 64;  // A smaller window does not repay joining a team's partials.
constexpr int tag_bytes = 4;
constexpr int64_t cached_tags = 1 << 22;  // As many as stay in a large GPU's cache from one launch to the next.

bool suits_teams(const PassToRun &job) {
    const View &view = job.view;
    // A team counts cells up to the end of its last round.
    if (view.taps() <= gpu_reduce_unroll || view.taps() > max_extent - int64_t{gpu_block_threads} * gpu_reduce_unroll)
        return false;
    if (is_backward(job.pass)) {
        return job.pass == Pass::BackwardFromXY && view.ties != Ties::All && view.is_global() &&
               view.item_inputs() <= job.launch_elements;
    }
    if (view.is_global()) return true;
    const auto is_padded = [](const Window &w) { return w.pad_begin > 0 || w.overflow() > 0; };
    if (view.taps() < team_taps || std::ranges::any_of(view.windows, is_padded)) return false;
    // Threads of their own would be few, or would each read other sectors than their neighbours.
    const int64_t channel_bytes = view.inner * element_bytes(view.dtype);
    const Window &w = view.windows[0];
    return view.outer * view.item_outputs() < gpu_busy_threads / gpu_planes ||
           (channel_bytes < gpu_sector_bytes && w.length / w.outputs * channel_bytes >= gpu_sector_bytes);
}

// In one thread's sum.
int64_t most_terms(const View &view, Pass pass, const GpuParameters<int64_t> &p) {
    if (!is_backward(pass)) return view.taps();
    int64_t terms = 1;
    for (int axis = 0; axis < max_rank; axis++) {
        const GpuAxis<int64_t> &a = p.axes[axis];
        terms *= view.windows[axis].adaptive ? a.outputs / a.length + 2
                                             : std::min(a.coarse_count, a.fine_reach / a.coarse.value + 1);
    }
    return terms;
}

int64_t bits_of(double number, DataType dtype) {
    return dtype == DataType::F64 ? std::bit_cast<int64_t>(number) : std::bit_cast<int32_t>(static_cast<float>(number));
}

// The indices count a plane with that field of each window as its lengths.
void describe_indices(GpuLayer &layer, const Problem &problem, int64_t Window::*length) {
    const int64_t cells = product(problem.windows, length);
    layer.constants.long_planes = cells > max_extent ? 1 : 0;
    for (int axis = 0; axis < max_rank; axis++)
        layer.parameters.axes[axis].indexed = gpu_divisor(problem.windows[axis].*length);
    layer.parameters.index_step = problem.indices == Indices::Plane ? 0 : cells;
    layer.constants.index_type = static_cast<int64_t>(problem.index_type);
    layer.constants.column_major = problem.indices == Indices::TensorColumnMajor ? 1 : 0;
}

// Indices count a problem's own planes and axes, which make_view() would fold.
View unfolded_view(const Problem &problem, DataType dtype, const Windows &windows) {
    const bool last = problem.layout == Layout::ChannelsLast;
    return {.dtype = dtype,
            .outer = problem.batch * (last ? 1 : problem.channels),
            .inner = last ? problem.channels : 1,
            .windows = windows};
}

}  // namespace

GpuKernel general_pooling(const PassToRun &job, Target target, bool wide) {
    const View &view = job.view;
    const bool in_teams = suits_teams(job);
    const bool backward = is_backward(job.pass);
    GpuLayer layer(view, target, job.launch_elements, wide);
    layer.constants.ties = static_cast<int64_t>(view.ties);
    layer.constants.long_sum = most_terms(view, job.pass, layer.parameters) > gpu_plain_terms ? 1 : 0;
    layer.parameters.zero_point = view.zero_point;
    if (view.op == Op::Lp) {
        layer.constants.simple_p = view.p == 1 || view.p == 2 ? static_cast<int64_t>(view.p) : 0;
        layer.parameters.number = bits_of(view.p, view.dtype);
    } else if (view.divisor == Divisor::Number) {
        layer.parameters.number = is_integer(view.dtype) ? static_cast<int64_t>(view.divisor_number)
                                                         : bits_of(1 / view.divisor_number, view.dtype);
    } else {
        layer.constants.counts_taps = 1;
    }
    const GpuVariant variant{in_teams ? GpuForm::Team : GpuForm::Window, view.op, job.pass,
                             gpu_arithmetic(view.op, view.dtype), in_teams && backward ? view.ties : Ties::First};
    GpuKernel kernel;
    layer.add(kernel, variant, backward && !in_teams ? Side::Inputs : Side::Outputs, {0, view.outer},
              [&](const GpuLayer::Start &start) {
                  ByRole<Binding> tensors =
                      bind_pass(view, job.pass, start.input, backward ? start.output : start.task);
                  if (backward && !in_teams) tensors[POOLTUNE_GPU_RESULT].offset = start.task;
                  return tensors;
              });
    return kernel;
}

GpuKernel general_unpooling(const PassToRun &job, Target target, bool wide) {
    const Problem &problem = job.problem;
    const Window cells{product(problem.windows, &Window::length), product(problem.windows, &Window::outputs)};
    const View view = unfolded_view(problem, problem.dtype, {cells});
    const int64_t item = std::max(view.item_inputs(), view.item_outputs());
    if (item > POOLTUNE_GPU_MAX_ELEMENTS) {
        throw Failure(POOLTUNE_INVALID_PROBLEM, problem.layout == Layout::ChannelsLast ? "an image" : "a plane",
                      " has ", item, " elements, but unpool on a GPU allows at most ", POOLTUNE_GPU_MAX_ELEMENTS);
    }
    GpuLayer layer(view, target, POOLTUNE_GPU_MAX_ELEMENTS, wide);
    describe_indices(layer, problem, &Window::outputs);
    const bool backward = is_backward(job.pass);
    const Binding tags{POOLTUNE_GPU_WORKSPACE, 0, tag_bytes};
    const auto bind_all = [&](const GpuLayer::Start &start) {
        ByRole<Binding> tensors = bind_pass(view, job.pass, start.input, start.output);
        tensors[POOLTUNE_GPU_SAVED] = {POOLTUNE_GPU_SAVED, start.input, index_bytes(problem.index_type)};
        tensors[POOLTUNE_GPU_WORKSPACE] = tags;
        return tensors;
    };
    const auto bind_tags = [&](const GpuLayer::Start &start) {
        ByRole<Binding> tensors = bind_all(start);
        tensors[POOLTUNE_GPU_RESULT] = tags;
        return tensors;
    };
    const int64_t together = std::clamp<int64_t>(std::min(cached_tags, job.launch_elements) / item, 1, view.outer);
    GpuKernel kernel;
    kernel.workspace_bytes = together * view.item_outputs() * tag_bytes;
    for (int64_t first = 0; first < view.outer; first += together) {
        const Range items{first, std::min(first + together, view.outer)};
        layer.add(kernel, {GpuForm::Clear, Op::Unpool}, Side::Outputs, items, bind_tags);
        layer.add(kernel, {GpuForm::Claim, Op::Unpool}, Side::Inputs, items, bind_tags);
        layer.add(kernel, {GpuForm::Unpool, Op::Unpool, job.pass}, backward ? Side::Inputs : Side::Outputs, items,
                  bind_all);
    }
    return kernel;
}

GpuKernel general_conversion(const ConversionToRun &job, Target target, bool wide) {
    const Problem &problem = job.problem;
    const View view = unfolded_view(problem, DataType::F32, problem.windows);
    GpuLayer layer(view, target, job.launch_elements, wide);
    describe_indices(layer, problem, &Window::length);
    const bool to_saved = job.conversion == Conversion::ToSaved;
    const int position = position_bytes(problem.taps()), index = index_bytes(problem.index_type);
    GpuKernel kernel;
    layer.add(kernel, {to_saved ? GpuForm::ToSaved : GpuForm::ToIndices}, Side::Outputs, {0, view.outer},
              [&](const GpuLayer::Start &start) {
                  return ByRole<Binding>{{{POOLTUNE_GPU_SOURCE, start.output, to_saved ? index : position},
                                          {POOLTUNE_GPU_RESULT, start.task, to_saved ? position : index}}};
              });
    return kernel;
}

}  // namespace pooltune::internal
