// The runtime on the stand-in for the CUDA driver.
#include <thread>

#include "measure/gpu/cuda_graph.h"
#include "runtime/gpu/launches.h"
#include "tests/gpu/runtime_support.h"

namespace pooltune::internal {
namespace {

using testing::HasSubstr;

cuda::Context current() {
    cuda::Context context = nullptr;
    POOLTUNE_CUDA(cuCtxGetCurrent, &context);
    return context;
}

// A context that is not the primary one, with its own stream and tensors. It is left not current.
struct OtherContext {
    explicit OtherContext(int device) {
        POOLTUNE_CUDA(cuCtxCreate_v2, &context, 0, device);
        POOLTUNE_CUDA(cuStreamCreate, &stream, cuda::stream_non_blocking);
        POOLTUNE_CUDA(cuMemAlloc_v2, &x, 32);
        POOLTUNE_CUDA(cuMemAlloc_v2, &y, 16);
        POOLTUNE_CUDA(cuMemcpyHtoDAsync_v2, x, marker_input.data(), 32, stream);
        POOLTUNE_CUDA(cuCtxPopCurrent_v2, &context);
    }
    OtherContext(const OtherContext &) = delete;
    OtherContext &operator=(const OtherContext &) = delete;
    ~OtherContext() { cuda::driver().cuCtxDestroy_v2(context); }

    Floats forward(const pooltune::Plan &plan) {
        plan.forward({.x = reinterpret_cast<void *>(x), .y = reinterpret_cast<void *>(y), .stream = stream});
        Floats values(4);
        POOLTUNE_CUDA(cuCtxPushCurrent_v2, context);
        POOLTUNE_CUDA(cuMemcpyDtoHAsync_v2, values.data(), y, 16, stream);
        POOLTUNE_CUDA(cuStreamSynchronize, stream);
        POOLTUNE_CUDA(cuCtxPopCurrent_v2, &context);
        return values;
    }

    cuda::Context context = nullptr;
    cuda::Stream stream = nullptr;
    cuda::Pointer x = 0, y = 0;
};

class Cuda : public OnGpu<Target::Cuda> {
protected:
    pooltune::Plan plan(bool require_tuned = false) const { return marker_plan(context, Target::Cuda, require_tuned); }
    void add_marker() const { context.add(gpu_marker_kernels<marker_ptx>("cuda")); }
};

TEST_F(Cuda, ACallOnlyLaunchesOnItsStream) {
    const pooltune::Plan pool = plan();
    stand_in().reset();
    pool.forward(call());
    const standin::Counters counted = stand_in().counters();
    EXPECT_EQ(counted.launches, 1);
    EXPECT_EQ(counted.allocations + counted.copies + counted.synchronisations + counted.module_loads, 0);
    EXPECT_EQ(counted.kernels_run, 0) << "the call should not wait for its kernel";
    EXPECT_EQ(stand_in().last_launch().stream, gpu->stream());
    EXPECT_EQ(result(), pooled);
    EXPECT_EQ(pool.workspace_bytes(), 0);
}

TEST_F(Cuda, ACallAllocatesNoHostMemory) {
    const pooltune::Plan pool = plan();
    EXPECT_EQ(own_allocations([&] { pool.forward(call()); }), 0);
    EXPECT_GT(own_allocations([&] { plan(); }), 0);
}

TEST_F(Cuda, AFirstCallCanBeCapturedAndItsGraphOutlivesThePlan) {
    std::optional<pooltune::Plan> pool;
    std::thread([&] { pool = marker_plan(pooltune::Context(), Target::Cuda); }).join();  // Where no context is current.
    const CudaGraph graph(static_cast<cuda::Stream>(gpu->stream()), [&] { pool->forward(call()); });
    EXPECT_EQ(stand_in().counters().module_loads, 1);
    pool.reset();
    EXPECT_EQ(result(), untouched);
    graph.launch();
    EXPECT_EQ(result(), pooled);
}

TEST_F(Cuda, PlansAndThreadsShareOneLoadOfAModule) {
    std::vector<DeviceBuffer> outputs(8);
    for (DeviceBuffer &output : outputs) output = to_device(*gpu, untouched);
    {
        std::vector<std::jthread> threads;
        threads.reserve(outputs.size());
        for (const DeviceBuffer &output : outputs) {
            threads.emplace_back([&] {
                const pooltune::Plan pool = marker_plan(pooltune::Context(), Target::Cuda);
                for (int i = 0; i < 5; i++) pool.forward({.x = x.get(), .y = output.get(), .stream = gpu->stream()});
            });
        }
    }
    EXPECT_EQ(stand_in().counters().module_loads, 1);
    for (const DeviceBuffer &output : outputs) EXPECT_EQ(to_host(*gpu, output), pooled);
}

TEST_F(Cuda, TheStreamChoosesTheDeviceAndTheThreadKeepsItsContext) {
    const pooltune::Plan pool = plan();
    const cuda::Context before = current();
    OtherContext second(1);
    for (int i = 0; i < 2; i++) {
        EXPECT_EQ(second.forward(pool), pooled);
        EXPECT_EQ(stand_in().last_launch().device, 1);
        EXPECT_EQ(current(), before);
        pool.forward(call());
        EXPECT_EQ(stand_in().last_launch().device, 0);
    }
    EXPECT_EQ(stand_in().counters().module_loads, 2);
}

TEST_F(Cuda, ANewContextAtAnOldAddressGetsItsOwnModule) {
    const pooltune::Plan pool = plan();
    std::array<cuda::Context, 2> addresses{};
    for (cuda::Context &address : addresses) {
        OtherContext other(0);
        address = other.context;
        EXPECT_EQ(other.forward(pool), pooled);
    }
    EXPECT_EQ(addresses[0], addresses[1]) << "the stand-in should reuse the address, as a driver does";
    EXPECT_EQ(stand_in().counters().module_loads, 3);
}

TEST_F(Cuda, AThreadWithNoContextUsesThatOfItsTensors) {
    const pooltune::Plan pool = plan();
    std::thread([&] {
        pool.forward({.x = x.get(), .y = y.get()});
        EXPECT_EQ(current(), nullptr);
        Floats host(4);
        EXPECT_THAT([&] { pool.forward({.x = x.get(), .y = host.data()}); }, refuses("y is not a CUDA device pointer"));
    }).join();
    EXPECT_EQ(stand_in().last_launch().context, current());
    POOLTUNE_CUDA(cuStreamSynchronize, nullptr);
    EXPECT_EQ(result(), pooled);
}

TEST_F(Cuda, AMisalignedTensorTakesTheGeneralKernel) {
    add_marker();
    const pooltune::Plan pool = plan();
    EXPECT_THAT(pool.explain(), HasSubstr("tuned kernel 'marker' for cuda (by hand) in 1 launch, or the general kernel "
                                          "for tensors not aligned to 16 bytes"));
    for (const size_t x_skip : {0, 1, 4}) {
        for (const size_t y_skip : {0, 2, 4}) {
            x = to_device(*gpu, marker_input, x_skip);
            y = to_device(*gpu, untouched, y_skip);
            pool.forward(call());
            EXPECT_EQ(result(), x_skip % 4 == 0 && y_skip % 4 == 0 ? marked : pooled) << x_skip << ", " << y_skip;
        }
    }
}

TEST_F(Cuda, RequireTunedNeverRunsTheGeneralKernel) {
    EXPECT_THAT([&] { plan(true); }, fails_with(POOLTUNE_NOT_TUNED, "no tuned kernel"));
    add_marker();
    const pooltune::Plan pool = plan(true);
    pool.forward(call());
    EXPECT_EQ(result(), marked);
    y = to_device(*gpu, untouched, 1);
    EXPECT_THAT([&] { pool.forward(call()); }, fails_with(POOLTUNE_NOT_TUNED, "y is not aligned to the 16 bytes"));
}

TEST_F(Cuda, LookupKeepsDevicesApart) {
    static constexpr pooltune_kernel cpu = marker_kernel<1>();
    static constexpr pooltune_kernels cpu_table{POOLTUNE_KERNEL_ABI, 1, &cpu};
    context.add(&cpu_table);
    context.add(gpu_marker_kernels<marker_opencl>("opencl"));
    EXPECT_THAT(plan().explain(), testing::AllOf(HasSubstr("general kernel for cuda"), HasSubstr("x86-64, not cuda")));

    const pooltune::Context gpu_only;
    gpu_only.add(gpu_marker_kernels<marker_ptx>("cuda"));
    EXPECT_EQ(forward(marker_plan(gpu_only, Target::X86_64), marker_input), pooled);
    EXPECT_FALSE(marker_plan(gpu_only, Target::OpenCl).is_tuned(pooltune::Pass::Forward));
}

TEST_F(Cuda, EmptyTensorsLaunchNothing) {
    const pooltune::Plan empty =
        context.plan({.shape = {0, 1, 4, 4}, .kernel = {2}, .stride = {1}, .device = Device::Cuda});
    empty.forward_training({.stream = gpu->stream()});
    empty.backward({});
    EXPECT_EQ(stand_in().counters().launches, 0);
}

TEST_F(Cuda, ATunedKernelTakesAHugeBatchInPieces) {
    constexpr int64_t piece = POOLTUNE_GPU_MAX_ELEMENTS / 4;
    const pooltune_kernel &built = gpu_marker_kernels<marker_ptx>("cuda")->kernels[0];
    const Problem problem = resolve(marker_layer(5 * piece + 3));
    const GpuKernel kernel = gpu_kernels({problem, make_view(problem), Pass::Forward, &built, true}, Target::Cuda)[0];
    ASSERT_EQ(kernel.launches.size(), 6);
    EXPECT_EQ(kernel.launches[4].grid[0], 2 * piece);
    EXPECT_EQ(kernel.launches[5].grid[0], 2 * 3);
    EXPECT_EQ(kernel.launches[5].arguments[0].offset, 5 * piece * 2 * sizeof(float));
}

TEST_F(Cuda, HugeTensorsStayWithinTheLaunchLimits) {
    stand_in().run_kernels(false);  // So the tensors need not exist.
    const DeviceOperands far_apart{x, y, gpu->allocate(1), x, x};
    for (const Request &layer : std::vector<Request>{
             {.shape = {65536, 64, 32, 32}, .kernel = {3}, .stride = {1}},
             {.shape = {1, 1, 70000, 70000}, .kernel = {3}, .stride = {1}},
             {.layout = Layout::ChannelsLast, .shape = {1, max_extent, 2}, .kernel = {1}, .stride = {2}},
             {.shape = {1 << 16, 1 << 14, 5}, .global = true}}) {
        for (const Pass pass : all_passes) {
            const int64_t before = stand_in().counters().launches;
            gpu->run(plan_pass(context, layer, pass, false, Target::Cuda), pass, far_apart);
            EXPECT_GT(stand_in().counters().launches, before + 1);
        }
    }
    gpu->finish();
}

TEST_F(Cuda, RefusesATensorThatNoGpuCouldHold) {
    add_marker();
    EXPECT_THAT([&] { plan_pass(context, marker_layer(int64_t{1} << 55), Pass::Forward, false, Target::Cuda); },
                fails_with(POOLTUNE_OUT_OF_MEMORY, "too large for a GPU"));
}

TEST_F(Cuda, RefusesBadTensorsBeforeLaunching) {
    const pooltune::Plan pool = plan();
    EXPECT_THAT([&] { pool.forward({.x = x.get()}); }, refuses("y is null"));
    EXPECT_THAT([&] { pool.forward({.x = x.get(), .y = x.get()}); }, refuses("overlaps x"));
    EXPECT_THAT([&] { pool.forward({.x = x.get(), .y = gpu->slice(y, 1, 4).get()}); }, refuses("4-byte elements"));
    EXPECT_THAT([&] { marker_plan(context, Target::X86_64).forward(call()); }, refuses("this plan is for the CPU"));
    EXPECT_EQ(stand_in().counters().launches, 0);
}

TEST_F(Cuda, DriverErrorsBecomeStatusesAndTheNextCallWorks) {
    const pooltune::Plan pool = plan();
    const cuda::Context before = current();
    OtherContext other(1);
    stand_in().fail("cuModuleLoadDataEx", cuda::error_out_of_memory);
    EXPECT_THAT([&] { other.forward(pool); }, fails_with(POOLTUNE_OUT_OF_MEMORY, "cuModuleLoadDataEx"));
    stand_in().fail("cuLaunchKernel", 701);
    EXPECT_THAT([&] { other.forward(pool); },
                fails_with(POOLTUNE_DEVICE_ERROR, "cuLaunchKernel failed with CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"));
    EXPECT_EQ(current(), before);
    EXPECT_EQ(other.forward(pool), pooled);
}

TEST_F(Cuda, CodeThatTheDriverRefusesFailsThePlan) {
    context.add(gpu_marker_kernels<marker_nonsense>("cuda"));
    EXPECT_THAT([&] { plan(); }, fails_with(POOLTUNE_DEVICE_ERROR, "CUDA_ERROR_INVALID_PTX"));
}

}  // namespace
}  // namespace pooltune::internal
