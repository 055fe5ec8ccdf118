#include <gtest/gtest.h>

#include "measure/gpu/cuda_graph.h"
#include "measure/verify.h"
#include "tests/gpu/check/settings.h"

namespace pooltune::internal {
namespace {

// With no context current, making the plan loads nothing, which leaves that to the call inside the capture.
pooltune::Plan unloaded_plan(const Request &request, Pass pass) {
    cuda::Context context = nullptr;
    POOLTUNE_CUDA(cuCtxGetCurrent, &context);
    POOLTUNE_CUDA(cuCtxSetCurrent, nullptr);
    pooltune::Plan plan = plan_pass(*check_settings.context, request, pass, false, Target::Cuda);
    POOLTUNE_CUDA(cuCtxSetCurrent, context);
    return plan;
}

// scripts/gpu-check gives each test a process of its own, so nothing has loaded these kernels yet.
TEST(Graph, CapturesAFirstCallAndReplaysItWithTheSameBits) {
    Gpu &gpu = *check_settings.gpu;
    if (gpu.facts().target != Target::Cuda) GTEST_SKIP() << "graphs are CUDA's";
    const bool small = gpu.facts().simulated();
    const Request layer{.shape = small ? std::vector<int64_t>{1, 2, 4, 4, 4} : std::vector<int64_t>{1, 8, 16, 16, 16},
                        .kernel = {3},
                        .stride = {2},
                        .pad_begin = {1},
                        .pad_end = {1}};
    const Request unpool{.op = Op::Unpool, .shape = layer.shape, .kernel = {2}, .stride = {2}};  // It allocates.
    for (const auto &run :
         {std::pair(layer, Pass::ForwardTraining), {layer, Pass::Backward}, {unpool, Pass::Forward}}) {
        const Request &request = run.first;
        const Pass pass = run.second;
        const OperandBytes bytes = operand_bytes(resolve(request), pass);
        const DeviceOperands device{gpu.allocate(bytes.source), gpu.allocate(bytes.result), gpu.allocate(bytes.saved)};
        const pooltune::Plan plan = unloaded_plan(request, pass);
        const CudaGraph graph(static_cast<cuda::Stream>(gpu.stream()), [&] { gpu.run(plan, pass, device); });

        // The verifier runs each sample twice, and demands the same bits.
        std::vector<Sample> samples(small ? 2 : 50);
        for (size_t seed = 0; seed < samples.size(); seed++)
            samples[seed] = make_sample(request, pass, Pattern::Relu, seed);
        const auto replay = [&](const Request &, const Operands &host, bool /*repeat*/) {
            gpu.upload(device.source, 0, host.source);
            gpu.upload(device.result, 0, host.result);
            gpu.upload(device.saved, 0, host.saved);
            graph.launch();
            gpu.download(host.result, device.result, 0);
            gpu.download(host.saved, device.saved, 0);
        };
        EXPECT_EQ(Verifier(std::move(samples), pass).check(replay), "");
    }
}

}  // namespace
}  // namespace pooltune::internal
