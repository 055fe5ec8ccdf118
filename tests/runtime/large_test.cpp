// Sizes at which other libraries have overflowed an index, a grid or a sum.
#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "measure/verify.h"
#include "problem/view.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

// One pass at the stated size. Memory that is only read stays unallocated, and reads as zero.
struct FullSize {
    FullSize(const Request &request, Pass pass)
        : bytes(operand_bytes(resolve(request), pass)),
          source(bytes.source),
          result(bytes.result),
          saved(bytes.saved),
          x(bytes.x),
          y(bytes.y),
          operands{source.against(Edge::End, bytes.source), result.against(Edge::End, bytes.result),
                   saved.against(Edge::End, bytes.saved), x.against(Edge::End, bytes.x),
                   y.against(Edge::End, bytes.y)} {}

    OperandBytes bytes;
    GuardedBuffer source, result, saved, x, y;
    Operands operands;
};

// Fills and checks the first and last items, and those where a 32-bit count of bytes or elements would wrap.
void expect_items_as_if_alone(const Request &request, Pass pass) {
    SCOPED_TRACE(describe_request(request));
    const View view = make_view(resolve(request));
    const FullSize run(request, pass);
    const auto part = [&](std::span<std::byte> tensor, int64_t item) {
        return tensor.subspan(item * (tensor.size() / view.outer), tensor.size() / view.outer);
    };
    std::map<int64_t, Sample> samples;
    for (const int64_t element : {0L, 1L << 29, 1L << 30, 1L << 31, 1L << 62}) {
        const int64_t item = element / std::max(view.item_inputs(), view.item_outputs());
        for (const int64_t next : {0, 1}) samples[std::min(item + next, view.outer - 1)] = {};
    }
    for (auto &[item, sample] : samples) {
        sample = make_sample(with_outer(request, 1), pass, Pattern::Negative, item);
        std::ranges::copy(sample.source, part(run.operands.source, item).begin());
        std::ranges::copy(sample.x, part(run.operands.x, item).begin());
        std::ranges::copy(sample.y, part(run.operands.y, item).begin());
        if (!writes_saved(request.op, pass)) std::ranges::copy(sample.saved, part(run.operands.saved, item).begin());
    }
    run_pass(plan_pass(pooltune::Context(), request, pass), pass, run.operands);
    for (const auto &[item, sample] : samples) {
        EXPECT_EQ(first_wrong(sample.expected, part(run.operands.result, item)), -1) << name(pass) << " " << item;
        EXPECT_TRUE(std::ranges::equal(sample.saved, part(run.operands.saved, item))) << name(pass) << " " << item;
    }
}

class Gigabytes : public testing::Test {
protected:
    void SetUp() override {
        const char *wanted = std::getenv("POOLTUNE_SLOW_TESTS");
        if (wanted == nullptr || std::string_view(wanted) != "1") {
            GTEST_SKIP() << "needs up to 10 GB of memory; set POOLTUNE_SLOW_TESTS=1 to run it";
        }
    }
};

TEST_F(Gigabytes, MaxPast2To31Elements) {
    const Request request{.shape = {190, 64, 64, 2933}, .kernel = {2}, .stride = {2}};
    for (const Pass pass : all_passes) expect_items_as_if_alone(request, pass);
}

TEST_F(Gigabytes, MaxInThreeAxes) {
    expect_items_as_if_alone({.dtype = DataType::F16, .shape = {70, 32, 100, 100, 100}, .kernel = {5}, .stride = {5}},
                             Pass::ForwardTraining);
}

TEST_F(Gigabytes, Average) {
    Request request{.op = Op::Avg, .shape = {1024, 64, 228, 228}, .kernel = {2}, .stride = {2}};
    expect_items_as_if_alone(request, Pass::Forward);
    request.layout = Layout::ChannelsLast;
    request.shape[0] = 660;
    expect_items_as_if_alone(request, Pass::Backward);
}

TEST_F(Gigabytes, Unpool) {
    const Request request{.op = Op::Unpool,
                          .dtype = DataType::F16,
                          .shape = {140, 64, 250, 250},
                          .kernel = {2},
                          .stride = {2},
                          .index_type = IndexType::I32};
    for (const Pass pass : {Pass::Forward, Pass::Backward}) expect_items_as_if_alone(request, pass);
}

TEST_F(Gigabytes, OnePlanePast2To31Elements) {
    constexpr int64_t side = 46400;
    const Request request{.dtype = DataType::U8, .shape = {1, 1, side, side}, .kernel = {8}, .stride = {8}};
    const FullSize run(request, Pass::ForwardTraining);
    const std::array<int64_t, 3> peaks{9, (int64_t{1} << 31) + 5, side * side - 1};
    for (const int64_t peak : peaks) run.operands.source[peak] = std::byte{200};
    const pooltune::Plan plan = plan_pass(pooltune::Context(), request, Pass::ForwardTraining);
    run_pass(plan, Pass::ForwardTraining, run.operands);
    std::vector<int64_t> indices(plan.output_elements());
    plan.saved_to_indices({.saved = run.operands.saved.data()}, indices.data());
    EXPECT_EQ(std::ranges::count(run.operands.result, std::byte{200}), peaks.size());
    for (const int64_t peak : peaks) EXPECT_EQ(indices[peak / side / 8 * (side / 8) + peak % side / 8], peak);
}

// Its x is mostly never written, so it takes little memory.
TEST(Large, EightBitsPast2To31Elements) {
    expect_items_as_if_alone({.dtype = DataType::I8,
                              .layout = Layout::ChannelsLast,
                              .shape = {8200, 64, 64, 64},
                              .kernel = {2},
                              .stride = {16}},
                             Pass::ForwardTraining);
    expect_items_as_if_alone({.op = Op::Avg,
                              .dtype = DataType::U8,
                              .shape = {130, 64, 512, 512},
                              .kernel = {2, 4},
                              .stride = {128, 4},
                              .zero_point = 3},
                             Pass::Forward);
}

TEST(Large, ABatchOf65536) {
    expect_items_as_if_alone({.op = Op::Avg, .shape = {65536, 1, 1, 512}, .kernel = {1, 2}, .stride = {1, 2}},
                             Pass::Forward);
}

TEST(Large, AVeryTallInputPassesThroughAKernelOf1) {
    const Request request{.layout = Layout::ChannelsLast, .shape = {1, 1, 16777217, 2}, .kernel = {1}, .stride = {1}};
    const FullSize run(request, Pass::Forward);
    fill_pattern(as_floats(run.operands.source), Pattern::Negative, resolve(request), 1);
    run_pass(plan_pass(pooltune::Context(), request, Pass::Forward), Pass::Forward, run.operands);
    EXPECT_EQ(std::memcmp(run.operands.source.data(), run.operands.result.data(), run.bytes.source), 0);
}

TEST(Large, APeakAtIndex2To24) {
    const Request request{.shape = {1, 1, (1 << 24) + 1}, .output_size = {1}};
    const FullSize run(request, Pass::ForwardTraining);
    as_floats(run.operands.source).back() = 3;
    const pooltune::Plan plan = plan_pass(pooltune::Context(), request, Pass::ForwardTraining);
    run_pass(plan, Pass::ForwardTraining, run.operands);
    EXPECT_EQ(as_floats(run.operands.result)[0], 3);
    int64_t index = 0;
    plan.saved_to_indices({.saved = run.operands.saved.data()}, &index);
    EXPECT_EQ(index, 1 << 24);
}

TEST(Large, AMeanOver2To24CellsDoesNotDrift) {
    for (const int64_t channels : {1, 2}) {
        const Request request{
            .op = Op::Avg, .layout = Layout::ChannelsLast, .shape = {1, channels, 4096, 4096}, .global = true};
        const FullSize run(request, Pass::Forward);
        std::fill_n(as_floats(run.operands.source).data(), channels << 24, 0.1F);
        run_pass(plan_pass(pooltune::Context(), request, Pass::Forward), Pass::Forward, run.operands);
        for (const float mean : as_floats(run.operands.result)) EXPECT_NEAR(mean, 0.1F, 1e-6);
    }
}

TEST(Large, ChannelCountsAround256) {
    for (const int64_t channels : {256, 257, 512}) {
        expect_items_as_if_alone({.dtype = DataType::F16,
                                  .layout = Layout::ChannelsLast,
                                  .shape = {200, channels, 28, 28},
                                  .kernel = {2},
                                  .stride = {2}},
                                 Pass::ForwardTraining);
    }
}

TEST(Large, AnAdaptiveGradientOverManyChannels) {
    for (const Op op : {Op::Max, Op::Avg}) {
        for (const Layout layout : {Layout::ChannelsFirst, Layout::ChannelsLast}) {
            expect_items_as_if_alone({.op = op, .layout = layout, .shape = {1, 256, 1, 5000}, .output_size = {1, 256}},
                                     Pass::Backward);
        }
    }
}

TEST(Large, AKernelOf100000Cells) {
    for (const Pass pass : all_passes) {
        EXPECT_EQ(verify(pooltune::Context(), {.shape = {1, 1, 317, 317}, .kernel = {317}, .stride = {1}}, pass), "");
    }
}

TEST(Large, AnAverageOverAHugeSlidingWindow) {
    const Request request{.op = Op::Avg, .shape = {1, 64, 1, 410, 400}, .kernel = {1, 409, 399}, .stride = {1}};
    expect_items_as_if_alone(request, Pass::Forward);
    expect_items_as_if_alone(request, Pass::Backward);
}

// Layers that are known for being slow elsewhere, with the largest planes cut down.
TEST(Large, AwkwardLayers) {
    const std::vector<Request> requests{
        {.shape = {10, 64, 112, 112}, .kernel = {3}, .stride = {2}, .pad_begin = {1}, .pad_end = {1}},
        {.shape = {1, 64, 112, 112}, .kernel = {3}, .stride = {2}, .pad_end = {1}},
        {.shape = {1, 16, 30, 2000}, .kernel = {3}, .stride = {2}},
        {.shape = {1, 16, 20, 2048},
         .kernel = {4},
         .stride = {2},
         .dilation = {2},
         .pad_begin = {1},
         .pad_end = {1},
         .ceil_mode = true},
        {.shape = {4, 128, 28, 28}, .kernel = {28}, .stride = {1}},
        {.op = Op::Avg, .shape = {1, 3, 80, 128}, .global = true},
        {.op = Op::Avg, .shape = {1, 2048, 7, 7}, .global = true},
        {.shape = {1, 32, 4096}, .kernel = {257}, .stride = {1}, .padding = Padding::Same},
        {.shape = {1, 512, 19, 19}, .kernel = {13}, .stride = {1}, .padding = Padding::Same}};
    for (Request request : requests) {
        for (const Layout layout : {Layout::ChannelsFirst, Layout::ChannelsLast}) {
            request.layout = layout;
            expect_items_as_if_alone(request, kernel_pass(request.op, Pass::ForwardTraining));
        }
    }
}

}  // namespace
}  // namespace pooltune::internal
