// The runtime on OpenCL. Queues and buffers come from the real headers and loader, as a user's do.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <thread>

#include "runtime/gpu/opencl_driver.h"
#include "tests/gpu/runtime_support.h"

namespace pooltune::internal {
namespace {

class OpenCl : public OnGpu<Target::OpenCl> {
protected:
    OpenCl() {
        const auto queue = static_cast<cl_command_queue>(gpu->stream());
        // NOLINTBEGIN(bugprone-sizeof-expression): these facts are handles.
        clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof own_context, &own_context, nullptr);
        clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, nullptr);
        // NOLINTEND(bugprone-sizeof-expression)
    }

    pooltune::Plan plan() const { return marker_plan(context, Target::OpenCl); }
    DeviceBuffer buffer(cl_mem_flags flags, size_t bytes, void *host = nullptr) const {
        return {clCreateBuffer(own_context, flags, bytes, host, nullptr), clReleaseMemObject};
    }
    std::shared_ptr<void> queue(cl_command_queue_properties properties) const {
        return {clCreateCommandQueue(own_context, device, properties, nullptr), clReleaseCommandQueue};
    }

    cl_context own_context = nullptr;
    cl_device_id device = nullptr;
};

TEST_F(OpenCl, ACallDoesNotWaitForTheQueue) {
    cl_event gate = clCreateUserEvent(own_context, nullptr);
    ASSERT_EQ(clEnqueueBarrierWithWaitList(static_cast<cl_command_queue>(gpu->stream()), 1, &gate, nullptr),
              CL_SUCCESS);
    plan().forward(call());  // Waiting would never end, since the gate opens only afterwards.
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    EXPECT_EQ(result(), pooled);
}

TEST_F(OpenCl, OnlyTheFirstCallBuildsOrAllocates) {
    const pooltune::Plan pool = plan(), twin = plan();
    EXPECT_GT(own_allocations([&] { pool.forward(call()); }), 0);
    EXPECT_EQ(own_allocations([&] { pool.forward(call()); }), 0);
    EXPECT_EQ(own_allocations([&] { twin.forward(call()); }), 0);
    EXPECT_EQ(result(), pooled);
}

TEST_F(OpenCl, PlansThatShareAKernelKeepTheirOwnGeometry) {
    const pooltune::Plan pairs = plan();
    const pooltune::Plan threes =
        context.plan({.shape = {1, 2, 4}, .kernel = {3}, .stride = {1}, .device = Device::OpenCl});
    for (int i = 0; i < 2; i++) {
        pairs.forward(call());
        EXPECT_EQ(result(), pooled);
        threes.forward(call());
        EXPECT_EQ(result(), (Floats{4, 4, 8, 8}));
    }
}

TEST_F(OpenCl, EmptyTensorsNeedNoQueueOrBuffers) {
    EXPECT_NO_THROW(plan_pass(context, marker_layer(0), Pass::Forward, false, Target::OpenCl).forward({}));
}

TEST_F(OpenCl, OnePlanServesSeveralContexts) {
    const pooltune::Plan pool = plan();
    for (int i = 0; i < 2; i++) {
        const std::unique_ptr<Gpu> other = open_opencl();
        const DeviceOperands tensors{to_device(*other, marker_input), to_device(*other, untouched), nullptr};
        other->run(pool, Pass::Forward, tensors);
        EXPECT_EQ(to_host(*other, tensors.result), pooled);
        EXPECT_THAT([&] { gpu->run(pool, Pass::Forward, tensors); }, refuses("different OpenCL contexts"));
    }
}

TEST_F(OpenCl, ThreadsDoNotMixUpTheirArguments) {
    const pooltune::Plan pool = plan();
    std::vector<DeviceBuffer> outputs(1000);
    for (DeviceBuffer &output : outputs) output = to_device(*gpu, untouched);
    {
        std::vector<std::jthread> threads;
        for (size_t first = 0; first < 4; first++) {
            threads.emplace_back([&, first] {
                const std::shared_ptr<void> own = queue(0);
                for (size_t i = first; i < outputs.size(); i += 4)
                    pool.forward({.x = x.get(), .y = outputs[i].get(), .stream = own.get()});
                clFinish(static_cast<cl_command_queue>(own.get()));
            });
        }
    }
    for (const DeviceBuffer &output : outputs) ASSERT_EQ(to_host(*gpu, output), pooled);
}

TEST_F(OpenCl, ABufferOverMisalignedHostMemoryTakesTheGeneralKernel) {
    context.add(gpu_marker_kernels<marker_opencl>("opencl"));
    const pooltune::Plan pool = plan();
    pool.forward(call());
    EXPECT_EQ(result(), marked);
    alignas(16) std::array<float, 9> host{};
    std::ranges::copy(marker_input, &host[1]);
    const DeviceBuffer misaligned = buffer(CL_MEM_USE_HOST_PTR, 32, &host[1]);
    pool.forward({.x = misaligned.get(), .y = y.get(), .stream = gpu->stream()});
    EXPECT_EQ(result(), pooled);
}

TEST_F(OpenCl, RefusesBadQueuesAndBuffers) {
    const pooltune::Plan pool = plan();
    const auto run = [&](const DeviceBuffer &from, const DeviceBuffer &to) {
        return [=, this] { gpu->run(pool, Pass::Forward, {from, to, nullptr}); };
    };
    EXPECT_THAT([&] { pool.forward({.x = x.get(), .y = y.get()}); }, refuses("needs a command queue"));
    const std::shared_ptr<void> unordered = queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    EXPECT_THAT([&] { pool.forward({.x = x.get(), .y = y.get(), .stream = unordered.get()}); }, refuses("in-order"));
    EXPECT_THAT(run(x, gpu->allocate(15)), refuses("y is a buffer of 15 bytes, but the tensor has 16"));
    EXPECT_THAT(run(gpu->allocate(31), y), refuses("x is a buffer of 31 bytes"));
    EXPECT_THAT(run(x, buffer(CL_MEM_READ_ONLY, 16)), refuses("y is read-only"));
    EXPECT_THAT(run(buffer(CL_MEM_WRITE_ONLY, 32), y), refuses("x is write-only"));
    EXPECT_THAT(run(x, x), refuses("overlaps"));
    EXPECT_THAT(run(x, gpu->slice(x, 0, 16)), refuses("overlaps"));
    EXPECT_EQ(result(), untouched);
}

TEST_F(OpenCl, TensorsMayShareAParentBuffer) {
    const size_t apart = gpu->facts().slice_alignment;
    const DeviceBuffer whole = gpu->allocate(2 * apart);
    gpu->upload(whole, 0, std::as_bytes(std::span(marker_input)));
    gpu->run(plan(), Pass::Forward, {gpu->slice(whole, 0, 32), gpu->slice(whole, apart, 16), nullptr});
    EXPECT_EQ(to_host(*gpu, gpu->slice(whole, apart, 16)), pooled);
}

TEST_F(OpenCl, CodeThatDoesNotBuildGivesTheCompilersLog) {
    context.add(gpu_marker_kernels<marker_nonsense>("opencl"));
    EXPECT_THAT([&] { plan().forward(call()); }, fails_with(POOLTUNE_DEVICE_ERROR, "CL_BUILD_PROGRAM_FAILURE: "));
}

TEST_F(OpenCl, ADeviceWithNoDoublesRefusesOnlyF64) {
    static const auto ask = opencl::driver().clGetDeviceInfo;
    auto &replaced = const_cast<opencl::Driver &>(opencl::driver()).clGetDeviceInfo;
    replaced = [](opencl::Device device, uint32_t what, size_t size, void *value, size_t *used) {
        const opencl::Result result = ask(device, what, size, value, used);
        if (what == CL_DEVICE_DOUBLE_FP_CONFIG) *static_cast<uint64_t *>(value) = 0;
        return result;
    };
    const auto forward_in = [&](DataType dtype) {
        const Request layer{.dtype = dtype, .shape = {1, 1, 4}, .kernel = {2}, .stride = {2}};
        return [=, this] { plan_pass(context, layer, Pass::Forward, false, Target::OpenCl).forward(call()); };
    };
    EXPECT_THAT(forward_in(DataType::F64), refuses("dtype is f64, but the queue's device has no doubles"));
    EXPECT_NO_THROW(forward_in(DataType::F32)());
    replaced = ask;
}

// PoCL is no GPU and never flushes, so some wrong constants would show only on hardware.
static_assert(opencl::device_type == CL_DEVICE_TYPE && opencl::device_type_gpu == CL_DEVICE_TYPE_GPU);
static_assert(opencl::device_single_fp_config == CL_DEVICE_SINGLE_FP_CONFIG);
static_assert(opencl::fp_correctly_rounded_divide_sqrt == CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
static_assert(opencl::device_global_mem_cache_size == CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
static_assert(opencl::device_global_mem_size == CL_DEVICE_GLOBAL_MEM_SIZE);
static_assert(opencl::device_max_mem_alloc_size == CL_DEVICE_MAX_MEM_ALLOC_SIZE);
static_assert(opencl::device_mem_base_addr_align == CL_DEVICE_MEM_BASE_ADDR_ALIGN);
static_assert(opencl::profiling_command_end == CL_PROFILING_COMMAND_END);

}  // namespace
}  // namespace pooltune::internal
