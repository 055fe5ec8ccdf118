#include "runtime/gpu/launches.h"

#include "runtime/failure.h"

namespace pooltune::internal {
namespace {

// A plan holds every launch. This many span terabytes.
constexpr size_t max_launches = 1 << 16;

}  // namespace

void add_launch(GpuKernel &kernel, const View &view, Target target, pooltune_gpu_function *function,
                const TensorOffsets &offsets, std::span<const int64_t> scalars) {
    if (kernel.launches.size() == max_launches) {
        throw Failure(POOLTUNE_OUT_OF_MEMORY, "the tensors are too large for a GPU: one pass would need more than ",
                      max_launches, " launches");
    }
    std::vector<int64_t> parameters(offsets.begin(), offsets.end());
    parameters.insert(parameters.end(), scalars.begin(), scalars.end());
    pooltune_gpu_launch record{};
    function(parameters.data(), &record);

    kernel.code = record.code;
    kernel.entry = record.entry;
    std::ranges::copy(record.alignment, kernel.alignment.begin());
    GpuLaunch &launch = kernel.launches.emplace_back();
    launch.grid[0] = static_cast<uint32_t>(record.blocks);
    std::ranges::copy(record.threads, launch.block.begin());
    for (const auto &[bytes, value] : std::span(record.arguments, record.argument_count)) {
        if (bytes > 0) {
            launch.arguments.push_back({.bytes = static_cast<size_t>(bytes), .value = value});
            continue;
        }
        const int element = value == POOLTUNE_GPU_SAVED ? position_bytes(view.taps()) : element_bytes(view.dtype);
        launch.arguments.push_back({.kind = GpuArgument::Kind::Tensor,
                                    .role = static_cast<TensorRole>(value),
                                    .offset = target == Target::Cuda ? offsets.at(value) * element : 0});
    }
    if (target == Target::Cuda) {
        launch.shared_bytes = static_cast<uint32_t>(record.shared_bytes);
    } else {  // Each of Halide's OpenCL kernels ends with this parameter, whose size may not be 0.
        const int64_t bytes = std::max<int64_t>(record.shared_bytes, 1);
        launch.arguments.push_back(
            {.kind = GpuArgument::Kind::Local, .bytes = static_cast<size_t>(bytes), .value = bytes});
    }
}

TensorOffsets offsets_of(Pass pass, int64_t input, int64_t output) {
    return pass == Pass::Backward ? TensorOffsets{output, input, output} : TensorOffsets{input, output, output};
}

GpuKernel tuned_gpu_kernel(const View &view, Pass pass, Target target, const pooltune_kernel &built,
                           int64_t most_elements) {
    const auto function = reinterpret_cast<pooltune_gpu_function *>(reinterpret_cast<void (*)()>(built.function));
    const int64_t most = std::max<int64_t>(most_elements / std::max(view.item_inputs(), view.item_outputs()), 1);
    GpuKernel kernel;
    kernel.description = built.schedule;
    for (int64_t item = 0; item < view.outer; item += most) {
        add_launch(kernel, view, target, function,
                   offsets_of(pass, item * view.item_inputs(), item * view.item_outputs()),
                   std::array{std::min(most, view.outer - item)});
    }
    return kernel;
}

}  // namespace pooltune::internal
