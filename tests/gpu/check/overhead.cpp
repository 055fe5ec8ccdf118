#include <algorithm>
#include <cstdio>

#include "measure/timing.h"
#include "runtime/gpu/cuda_driver.h"
#include "tests/gpu/check/settings.h"

namespace pooltune::internal {
namespace {

constexpr const char *empty_kernel = R"(
.version 7.0
.target sm_80
.address_size 64
.visible .entry nothing(.param .u64 x, .param .u64 y) {
    ret;
})";

// Fewer than a stream holds, so that the host never waits for the device.
constexpr int calls_in_batch = 200;

// The kernel is given zeros, which are valid as values and as positions.
DeviceBuffer zeros(Gpu &gpu, size_t bytes) {
    if (bytes == 0) return nullptr;
    DeviceBuffer buffer = gpu.allocate(bytes);
    gpu.upload(buffer, 0, std::vector<std::byte>(bytes));
    return buffer;
}

void report_call(Gpu &gpu, cuda::Function nothing, const pooltune::Context &context, const Request &layer, Pass pass,
                 bool tuned) {
    const pooltune::Plan plan = plan_pass(context, layer, pass, tuned, Target::Cuda);
    const OperandBytes bytes = operand_bytes(resolve(layer), pass);
    const DeviceOperands operands{zeros(gpu, bytes.source), zeros(gpu, bytes.result), zeros(gpu, bytes.saved)};
    std::array pointers{operands.source.get(), operands.result.get()};
    std::array<void *, 2> arguments{&pointers[0], &pointers[1]};
    const auto stream = static_cast<cuda::Stream>(gpu.stream());
    const std::array<Gpu::Work, 2> calls{
        [&] { gpu.run(plan, pass, operands); },
        [&] { POOLTUNE_CUDA(cuLaunchKernel, nothing, 1, 1, 1, 32, 1, 1, 0, stream, arguments.data(), nullptr); }};
    const bool simulated = gpu.facts().simulated();
    const int count = simulated ? 1 : calls_in_batch;
    const auto time_batch = [&](size_t which) {
        const double start = steady_seconds();
        for (int i = 0; i < count; i++) calls[which]();
        const double seconds = steady_seconds() - start;
        gpu.finish();
        return seconds / count;
    };
    const std::vector<RoundSummary> times =
        time_rounds(calls.size(), time_batch, {.min_rounds = 5, .seconds = simulated ? 0 : 0.5});
    std::printf("Host time per call of a %s kernel: ", tuned ? "tuned" : "general");
    if (simulated) {
        std::puts("it ran, but the stand-in gives no times");
        return;
    }
    std::printf("%.2f us, which is %.2f us above a bare launch of an empty kernel (%.2f us)\n", times[0].median * 1e6,
                (times[0].median - times[1].median) * 1e6, times[1].median * 1e6);
}

}  // namespace

void report_overhead(Gpu &gpu, const std::vector<PackedKernel> &packed) {
    cuda::Module loaded = nullptr;
    cuda::Function nothing = nullptr;
    POOLTUNE_CUDA(cuModuleLoadDataEx, &loaded, empty_kernel, 0, nullptr, nullptr);
    POOLTUNE_CUDA(cuModuleGetFunction, &nothing, loaded, "nothing");
    pooltune::Context context({.threads = 1});
    const Request pairs{.op = Op::Avg, .shape = {1, 1, 8}, .kernel = {2}, .stride = {2}};
    report_call(gpu, nothing, context, pairs, Pass::Forward, false);
    if (packed.empty()) return;

    const auto size = [](const PackedKernel &kernel) { return kernel.task.workload.problem.input_elements(); };
    const auto &[task, libraries] = *std::ranges::min_element(packed, {}, size);
    context.load(libraries.front());
    report_call(gpu, nothing, context, task.workload.request, task.spec.pass, true);
}

}  // namespace pooltune::internal
