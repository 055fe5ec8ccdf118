#include "runtime/gpu/launches.h"

#include "runtime/failure.h"
#include "runtime/gpu/general_launches.h"

namespace pooltune::internal {
namespace {

// A plan holds every launch. This many span terabytes.
constexpr size_t max_launches = 1 << 16;

GpuKernel tuned_kernel(const PassToRun &job, Target target) {
    const View &view = job.view;
    const auto function = reinterpret_cast<pooltune_gpu_function *>(reinterpret_cast<void (*)()>(job.built->function));
    const int64_t most = std::max<int64_t>(job.launch_elements / std::max(view.item_inputs(), view.item_outputs()), 1);
    GpuKernel kernel;
    kernel.description = job.built->schedule;
    for (int64_t item = 0; item < view.outer; item += most) {
        add_launch(kernel, target, function,
                   bind_pass(view, job.pass, item * view.item_inputs(), item * view.item_outputs()),
                   std::array{std::min(most, view.outer - item)});
    }
    return kernel;
}

template <class Job>
std::vector<GpuKernel> with_fallback(GpuKernel best, GpuKernel (*general)(const Job &, Target, bool), const Job &job,
                                     Target target) {
    std::vector<GpuKernel> kernels;
    if (kernels.emplace_back(std::move(best)).widest_alignment() > 1) kernels.push_back(general(job, target, false));
    return kernels;
}

}  // namespace

std::string GpuCode::text() const {
    std::string filled;
    std::string_view rest = marked;
    for (size_t mark = 0; (mark = rest.find(POOLTUNE_GPU_MARK)) != std::string_view::npos; rest.remove_prefix(mark + 2))
        filled.append(rest.substr(0, mark)).append(std::to_string(constants.at(rest[mark + 1] - 'a')));
    return filled.append(rest);
}

ByRole<Binding> bind_pass(const View &view, Pass pass, int64_t input, int64_t output) {
    const int element = element_bytes(view.dtype);
    const int xy = reads_xy(view.op, pass) ? element : 0;
    return {{{POOLTUNE_GPU_SOURCE, is_backward(pass) ? output : input, element},
             {POOLTUNE_GPU_RESULT, is_backward(pass) ? input : output, element},
             {POOLTUNE_GPU_SAVED, output, uses_saved(view.op, pass) ? position_bytes(view.taps()) : 0},
             {POOLTUNE_GPU_X, input, xy},
             {POOLTUNE_GPU_Y, output, xy}}};
}

void add_launch(GpuKernel &kernel, Target target, pooltune_gpu_function *function, const ByRole<Binding> &tensors,
                std::span<const int64_t> scalars, size_t constants) {
    if (kernel.launches.size() == max_launches) {
        throw Failure(POOLTUNE_OUT_OF_MEMORY, "the tensors are too large for a GPU: one pass would need more than ",
                      max_launches, " launches");
    }
    std::vector<int64_t> parameters(tensors.size());
    std::ranges::transform(tensors, parameters.begin(), &Binding::offset);
    parameters.insert(parameters.end(), scalars.begin(), scalars.end());
    pooltune_gpu_launch record{};
    function(parameters.data(), &record);

    const GpuCode code{record.code, record.entry, {scalars.data(), scalars.data() + constants}};
    GpuLaunch &launch = kernel.launches.emplace_back();
    launch.code = std::ranges::find(kernel.codes, code) - kernel.codes.begin();
    if (launch.code == kernel.codes.size()) kernel.codes.push_back(code);
    for (size_t i = 0; i < tensors.size(); i++) {
        size_t &alignment = kernel.alignment.at(tensors[i].role);
        alignment = std::max<size_t>(alignment, record.alignment[i]);
    }
    launch.grid[0] = static_cast<uint32_t>(record.blocks);
    std::ranges::copy(record.threads, launch.block.begin());
    for (const auto &[bytes, value] : std::span(record.arguments, record.argument_count)) {
        if (bytes > 0) {
            launch.arguments.push_back({.bytes = static_cast<size_t>(bytes), .value = value});
            continue;
        }
        const Binding &tensor = tensors.at(value);
        launch.arguments.push_back({.kind = GpuArgument::Kind::Tensor,
                                    .role = tensor.role,
                                    .offset = target == Target::Cuda ? tensor.offset * tensor.element_bytes : 0});
    }
    if (target == Target::Cuda) {
        launch.shared_bytes = static_cast<uint32_t>(record.shared_bytes);
    } else {  // Each of Halide's OpenCL kernels ends with this parameter, whose size may not be 0.
        const int64_t bytes = std::max<int64_t>(record.shared_bytes, 1);
        launch.arguments.push_back(
            {.kind = GpuArgument::Kind::Local, .bytes = static_cast<size_t>(bytes), .value = bytes});
    }
}

std::vector<GpuKernel> gpu_kernels(const PassToRun &job, Target target) {
    const auto general = job.view.op == Op::Unpool ? general_unpooling : general_pooling;
    if (job.built == nullptr) return with_fallback(general(job, target, true), general, job, target);
    GpuKernel tuned = tuned_kernel(job, target);
    return job.require_tuned ? std::vector{tuned} : with_fallback(std::move(tuned), general, job, target);
}

std::vector<GpuKernel> gpu_kernels(const ConversionToRun &job, Target target) {
    return with_fallback(general_conversion(job, target, true), general_conversion, job, target);
}

}  // namespace pooltune::internal
