// The verifier, the timer and the worker on GPUs.
#include <set>

#include "measure/gpu/timing.h"
#include "measure/gpu/verify.h"
#include "tests/gpu/environment.h"
#include "tests/gpu/runtime_support.h"
#include "tests/support/worker_process.h"

namespace pooltune::internal {
namespace {

using testing::HasSubstr;

const Contender general{ContenderKind::General};

class GpuMeasure : public testing::TestWithParam<Target> {
protected:
    template <int shift>
    std::string verify_marker() const {
        const pooltune::Context context;
        context.add(GetParam() == Target::Cuda ? gpu_marker_kernels<marker_ptx, shift>("cuda")
                                               : gpu_marker_kernels<marker_opencl, shift>("opencl"));
        return verify(*open_test_gpu(GetParam()), context, marker_layer(2), Pass::Forward, true);
    }

    const ScopedVariable path{"LD_LIBRARY_PATH", POOLTUNE_CUDA_STANDIN_DIRECTORY};
};

TEST_P(GpuMeasure, TheVerifierCatchesWrongValuesAndStrayWrites) {
    EXPECT_THAT(verify_marker<0>(), HasSubstr("y[0, 0, 0] is 7, but should be"));
    EXPECT_THAT(verify_marker<1>(), HasSubstr("wrote outside its tensors"));
    EXPECT_THAT(verify_marker<-1>(), HasSubstr("wrote outside its tensors"));
}

TEST_P(GpuMeasure, EveryTimedSetHoldsTheSameInput) {
    const std::unique_ptr<Gpu> gpu = open_test_gpu(GetParam());
    // Each is one cache's worth, so three sets make a cold cache.
    const int64_t items = static_cast<int64_t>(gpu->facts().cache_bytes) / 24 + 1;
    if (items > 1 << 23) GTEST_SKIP() << "this device's cache is too large for a quick test";
    GpuTimingTensors tensors(*gpu, marker_layer(items), Pass::Forward, Cache::Cold);
    const Floats first = to_host(*gpu, tensors.next().source, 4 * items);
    EXPECT_GT(std::ranges::max(std::span(first).last(64)), 0);
    for (int set = 1; set <= 3; set++) EXPECT_TRUE(to_host(*gpu, tensors.next().source, 4 * items) == first);
}

TEST_P(GpuMeasure, AColdRotationPassesSeveralCachesBeforeItRepeats) {
    const std::unique_ptr<Gpu> gpu = open_test_gpu(GetParam());
    constexpr size_t stretch = 1 << 20;
    Rotation cold(*gpu, stretch, stretch / 2, Cache::Cold);
    std::set<size_t> seen;
    while (seen.insert(cold.next()).second) {
    }
    EXPECT_GE(seen.size() * stretch / 2, 3 * gpu->facts().cache_bytes);
    EXPECT_EQ(*seen.rbegin() + stretch, cold.bytes());
    EXPECT_EQ(Rotation(*gpu, stretch, stretch, Cache::Warm).bytes(), stretch);
}

TEST_P(GpuMeasure, TheWorkerVerifiesAndTimes) {
    WorkerProcess worker;
    const WorkerReply hello =
        worker.ask(WorkerSetup{.request = marker_layer(6), .pass = Pass::Backward, .target = GetParam()});
    ASSERT_EQ(hello.error, "");
    EXPECT_NE(hello.device, "");
    EXPECT_EQ(hello.simulated, GetParam() == Target::Cuda);

    const WorkerReply verified = worker.ask(WorkerRequest{.contenders = {general}});
    ASSERT_EQ(verified.error, "");
    EXPECT_EQ(verified.measurements.at(0).mismatch, "");

    const WorkerReply timed = worker.ask(WorkerRequest{Operation::Time, {general, {ContenderKind::Floor}}, 2});
    ASSERT_EQ(timed.measurements.size(), 2) << timed.error;
    for (const Measurement &measurement : timed.measurements) {
        EXPECT_EQ(measurement.rounds, 2);
        EXPECT_GT(measurement.median, 0);
    }
}

TEST_P(GpuMeasure, TheWorkerRefusesALayerThatDoesNotFitAndCarriesOn) {
    WorkerProcess worker;
    const WorkerReply refused =
        worker.ask(WorkerSetup{.request = marker_layer(int64_t{1} << 40), .target = GetParam()});
    EXPECT_THAT(refused.error, HasSubstr("smaller batch"));
    EXPECT_FALSE(refused.fatal);
    EXPECT_THAT(worker.ask(WorkerSetup{.request = marker_layer(0), .target = GetParam()}).error, HasSubstr("empty"));
    EXPECT_EQ(worker.ask(WorkerSetup{.request = marker_layer(1), .target = GetParam()}).error, "");
}

INSTANTIATE_TEST_SUITE_P(, GpuMeasure, testing::ValuesIn(gpu_targets),
                         [](const auto &target) { return std::string(name(target.param)); });

// The stand-in's clock goes by the work done, so it gives equal times where the host's never would.
TEST(GpuTiming, GoesByTheDevicesEvents) {
    const std::unique_ptr<Gpu> gpu = open_test_gpu(Target::Cuda);
    const DeviceBuffer buffer = gpu->allocate(2 << 20);
    const auto copies = [&](int count) {
        return gpu->time([&] {
            for (int i = 0; i < count; i++) gpu->copy(buffer, 1 << 20, 0, 1 << 20);
        });
    };
    const double one = copies(1);
    EXPECT_GT(one, 0);
    EXPECT_NEAR(copies(1), one, one * 1e-5);
    EXPECT_NEAR(copies(3), 3 * one, one * 1e-5);
}

TEST(GpuWorker, ReportsADeviceFaultAndExits) {
    const ScopedVariable path("LD_LIBRARY_PATH", POOLTUNE_CUDA_STANDIN_DIRECTORY);
    const ScopedVariable fault("POOLTUNE_STANDIN_FAIL", "cuLaunchKernel:700:1");
    WorkerProcess worker;
    ASSERT_EQ(worker.ask(WorkerSetup{.request = marker_layer(2), .target = Target::Cuda}).error, "");
    const WorkerReply reply = worker.ask(WorkerRequest{.contenders = {general}});
    EXPECT_THAT(reply.error, HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
    ASSERT_TRUE(reply.fatal);
    EXPECT_EQ(WEXITSTATUS(worker.wait()), EXIT_FAILURE);
}

TEST(GpuWorker, ListsTheOpenClDevicesIfNoneHasTheName) {
    const ScopedVariable device("POOLTUNE_OPENCL_DEVICE", "no such device");
    const WorkerReply reply = WorkerProcess().ask(WorkerSetup{.request = marker_layer(2), .target = Target::OpenCl});
    EXPECT_THAT(reply.error, HasSubstr("is 'no such device', but the devices are: "));
}

}  // namespace
}  // namespace pooltune::internal
