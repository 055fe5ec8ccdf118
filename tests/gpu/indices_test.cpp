// Unpooling and the conversion of saved positions, on GPUs.
#include "measure/gpu/cuda_graph.h"
#include "measure/gpu/verify.h"
#include "measure/reference_indices.h"
#include "tests/gpu/runtime_support.h"
#include "tests/support/random_request.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

using testing::ElementsAre;

// [10, 20, 30] at [1, 1, 3] into four cells.
const Request small_unpool{.op = Op::Unpool, .shape = {1, 1, 3}, .output_size = {4}};

class IndicesOnGpu : public testing::TestWithParam<Target> {
protected:
    // PoCL takes much longer to build a kernel than the stand-in does to run it.
    int64_t seeds() const { return from_environment("POOLTUNE_SEEDS", GetParam() == Target::Cuda ? 60 : 6); }
    pooltune::Plan plan(const Request &request, Pass pass = Pass::Forward) const {
        return plan_pass(context, request, pass, false, GetParam());
    }

    pooltune::Call small_call() const {
        return {.x = x.get(), .y = y.get(), .saved = indices.get(), .stream = gpu->stream()};
    }

    const std::unique_ptr<Gpu> gpu = open_test_gpu(GetParam());
    const pooltune::Context context;
    const DeviceBuffer x = to_device(*gpu, {10, 20, 30}), y = to_device(*gpu, untouched);
    const DeviceBuffer indices = to_device(*gpu, std::vector<int64_t>{1, 1, 3});
};

TEST_P(IndicesOnGpu, RandomUnpooling) {
    for (int64_t seed = 0; seed < seeds(); seed++) {
        const Request request = random_request(seed, {.elements = 300, .ops = {Op::Unpool}, .dtypes = all_dtypes});
        for (const Pass pass : {Pass::Forward, Pass::Backward})
            ASSERT_EQ(verify(*gpu, context, request, pass, false, seed), "") << describe_request(request);
    }
}

TEST_P(IndicesOnGpu, UnpoolingSkipsIndicesOutsideTheirPlanes) {
    for (int64_t seed = 0; seed < seeds(); seed++) {
        const Request request = random_request(seed, {.elements = 300, .ops = {Op::Unpool}, .dtypes = all_dtypes});
        const Problem problem = resolve(request);
        const int64_t cells = product(problem.windows, &Window::outputs);
        const bool is_long = problem.index_type == IndexType::I64;
        std::vector<int64_t> wrong = random_indices(problem, Scatter::Anywhere, seed);
        for (size_t i = 0; i < wrong.size(); i++) {
            const int64_t right = wrong[i], start = right / cells * cells;
            wrong[i] =
                std::array<int64_t, 6>{right,
                                       right,
                                       start - 1,
                                       start + cells,
                                       is_long ? INT64_MIN : INT32_MIN,
                                       is_long ? right + (int64_t{1} << 32) : INT32_MAX}[random_bits(seed, i) % 6];
        }
        for (const Pass pass : {Pass::Forward, Pass::Backward}) {
            Sample sample = make_sample(request, pass, Pattern::Negative, seed);
            sample.saved = pack_indices(problem, wrong);
            sample.expected = reference_unpool(problem, pass, sample.source, wrong);
            Verifier verifier({sample}, pass);
            ASSERT_EQ(verify(*gpu, verifier, context), "") << describe_request(request);
        }
    }
}

TEST_P(IndicesOnGpu, AnOverwrittenDuplicateHasNoGradient) {
    plan(small_unpool).forward(small_call());
    EXPECT_THAT(to_host(*gpu, y), ElementsAre(0, 20, 0, 30));
    gpu->run(plan(small_unpool, Pass::Backward), Pass::Backward, {to_device(*gpu, {1, 2, 3, 4}), x, indices});
    EXPECT_THAT(to_host(*gpu, x, 3), ElementsAre(0, 2, 4));
}

TEST_P(IndicesOnGpu, UnpoolingTakesTheCallersWorkspace) {
    const pooltune::Plan unpool = plan(small_unpool);
    const bool cuda = GetParam() == Target::Cuda;
    const size_t bytes = unpool.workspace_bytes(), skip = cuda ? 1 : 0;
    const DeviceBuffer whole = gpu->allocate(skip + bytes), workspace = gpu->slice(whole, skip, bytes);
    pooltune::Call call = small_call();
    call.workspace = workspace.get();
    call.workspace_bytes = bytes;
    stand_in().reset();
    unpool.forward(call);
    EXPECT_EQ(stand_in().counters().allocations, 0);
    EXPECT_THAT(to_host(*gpu, y), ElementsAre(0, 20, 0, 30));

    call.workspace = y.get();
    EXPECT_THAT([&] { unpool.forward(call); }, refuses("overlaps y"));
    call.workspace_bytes--;
    EXPECT_THAT([&] { unpool.forward(call); }, refuses("workspace_bytes is"));
}

TEST_P(IndicesOnGpu, UnpoolingRefusesAPlaneThatItCannotIndex) {
    EXPECT_THAT(
        [&] {
            plan({.op = Op::Unpool, .shape = {1, 1, 2, 2}, .output_size = {40000}});
        },
        fails_with(POOLTUNE_INVALID_PROBLEM, "a plane has 1600000000 elements"));
}

TEST_P(IndicesOnGpu, RandomConversions) {
    for (int64_t seed = 0; seed < 2 * seeds(); seed++) {
        const Request request = random_request(seed, {.elements = 2000, .ops = {Op::Max}, .adaptive = true});
        ASSERT_EQ(verify_conversions(*gpu, context, request, seed), "") << describe_request(request);
    }
}

TEST_P(IndicesOnGpu, ConvertsWidePositionsAndIndicesPast32Bits) {
    for (const Request &request : std::vector<Request>{
             {.shape = {1, 2, 300, 300}, .global = true, .index_type = IndexType::I32},
             {.shape = {1, 1, 1000003}, .output_size = {9973}},
             {.shape = {1, 3, 70000, 70001}, .kernel = {3}, .stride = {9999}, .indices = Indices::Tensor},
             {.shape = {1, 2, 70000, 40000, 3},
             .kernel = {2},
             .stride = {9999, 9999, 1},
             .indices = Indices::TensorColumnMajor},
             {.shape = {3, 1000, 1000, 1000}, .kernel = {2}, .stride = {998}, .indices = Indices::TensorColumnMajor}}) {
        EXPECT_EQ(verify_conversions(*gpu, context, request), "") << describe_request(request);
    }
}

// The windows read cells {-1, 1, 3}, {1, 3, 5} and {3, 5, 7} of 7.
TEST_P(IndicesOnGpu, WhatIsNoCellOfItsWindowConvertsToAllOnes) {
    const pooltune::Plan pool =
        plan({.shape = {1, 3, 7}, .kernel = {3}, .stride = {2}, .dilation = {2}, .pad_begin = {1}, .pad_end = {1}});
    const DeviceBuffer theirs = to_device(*gpu, std::vector<int64_t>{-1, 2, 7, 5, INT64_MIN, 1, 3, (1L << 32) + 1, 5});
    const DeviceBuffer ours = gpu->allocate(9);
    const pooltune::Call call{.saved = ours.get(), .stream = gpu->stream()};
    pool.indices_to_saved(call, theirs.get());
    EXPECT_THAT(to_host<uint8_t>(*gpu, ours, 9), ElementsAre(255, 255, 255, 255, 255, 255, 2, 255, 1));

    gpu->upload(ours, 0, std::as_bytes(std::span<const uint8_t>(std::array<uint8_t, 9>{0, 3, 2, 1, 255, 4, 2, 0, 1})));
    pool.saved_to_indices(call, theirs.get());
    EXPECT_THAT(to_host<int64_t>(*gpu, theirs, 9), ElementsAre(-1, -1, -1, 1, -1, -1, 3, 1, 5));
}

TEST_P(IndicesOnGpu, AWindowWithNoPositionToSpareSkipsABadIndex) {
    const auto convert = [&]<class Position>(Layout layout, int64_t side, Position /*type*/) {
        const DeviceBuffer theirs = to_device(*gpu, std::vector<int64_t>{3, -1, side * side - 1, side * side});
        const DeviceBuffer ours = to_device(*gpu, std::vector<Position>(4, 7));
        plan({.layout = layout, .shape = {1, 4, side, side}, .global = true})
            .indices_to_saved({.saved = ours.get(), .stream = gpu->stream()}, theirs.get());
        return to_host<Position>(*gpu, ours, 4);
    };
    for (const Layout layout : {Layout::ChannelsFirst, Layout::ChannelsLast}) {
        EXPECT_THAT(convert(layout, 16, uint8_t{}), ElementsAre(3, 7, 255, 7));
        EXPECT_THAT(convert(layout, 256, uint16_t{}), ElementsAre(3, 7, 65535, 7));
        EXPECT_THAT(convert(layout, 17, uint16_t{}), ElementsAre(3, 65535, 288, 65535));
    }
}

INSTANTIATE_TEST_SUITE_P(, IndicesOnGpu, testing::ValuesIn(gpu_targets),
                         [](const auto &target) { return std::string(name(target.param)); });

using UnpoolingOnCuda = OnGpu<Target::Cuda>;

TEST_F(UnpoolingOnCuda, WithNoWorkspaceBorrowsOneInStreamOrder) {
    const pooltune::Plan unpool = plan_pass(context, small_unpool, Pass::Forward, false, Target::Cuda);
    const DeviceOperands tensors{to_device(*gpu, {10, 20, 30}), y, to_device(*gpu, std::vector<int64_t>{1, 1, 3})};
    const size_t free = gpu->free_bytes();
    stand_in().reset();
    gpu->run(unpool, Pass::Forward, tensors);
    EXPECT_EQ(stand_in().counters().synchronisations + stand_in().counters().kernels_run, 0);
    EXPECT_THAT(result(), ElementsAre(0, 20, 0, 30));

    stand_in().fail("cuLaunchKernel", 701);
    EXPECT_THAT([&] { gpu->run(unpool, Pass::Forward, tensors); }, fails_with(POOLTUNE_DEVICE_ERROR, "cuLaunchKernel"));
    gpu->finish();
    EXPECT_EQ(gpu->free_bytes(), free);

    const CudaGraph graph(static_cast<cuda::Stream>(gpu->stream()), [&] { gpu->run(unpool, Pass::Forward, tensors); });
    for (int i = 0; i < 2; i++) {
        gpu->upload(y, 0, std::as_bytes(std::span(untouched)));
        graph.launch();
        EXPECT_THAT(result(), ElementsAre(0, 20, 0, 30));
    }
}

}  // namespace
}  // namespace pooltune::internal
