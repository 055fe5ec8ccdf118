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
          operands{source.against(Edge::End, bytes.source), result.against(Edge::End, bytes.result),
                   saved.against(Edge::End, bytes.saved)} {}

    OperandBytes bytes;
    GuardedBuffer source, result, saved;
    Operands operands;
};

// Fills and checks the first and last items, and those where a 32-bit count of bytes or elements would wrap.
void expect_items_as_if_alone(const Request &request, Pass pass) {
    SCOPED_TRACE(describe_request(request));
    const View view = make_view(resolve(request));
    const Problem alone = resolve(with_outer(request, 1));
    const OperandBytes bytes = operand_bytes(alone, pass);
    const FullSize run(request, pass);
    const auto part = [](std::span<std::byte> tensor, size_t size, int64_t item) {
        return tensor.subspan(item * size, size);
    };
    std::map<int64_t, Expected> answers;
    for (const int64_t element : {0L, 1L << 29, 1L << 30, 1L << 31, 1L << 62}) {
        for (const int64_t next : {0, 1}) answers[std::min(element / view.item_inputs() + next, view.outer - 1)] = {};
    }
    for (auto &[item, expected] : answers) {
        const std::span<float> source = as_floats(part(run.operands.source, bytes.source, item));
        fill_pattern(source, Pattern::Negative, alone, item);
        const std::vector<uint32_t> positions = random_positions(alone, item);
        const bool backward = pass == Pass::Backward;
        if (backward && bytes.saved > 0) {
            std::ranges::copy(pack_positions(alone, positions), part(run.operands.saved, bytes.saved, item).begin());
        }
        expected = backward ? reference_backward(alone, source, positions) : reference_forward(alone, source);
    }
    run_pass(plan_pass(pooltune::Context(), request, pass), pass, run.operands);
    for (const auto &[item, expected] : answers) {
        EXPECT_EQ(first_wrong(expected, as_floats(part(run.operands.result, bytes.result, item))), -1) << item;
        if (pass != Pass::ForwardTraining) continue;
        EXPECT_TRUE(
            std::ranges::equal(pack_positions(alone, expected.positions), part(run.operands.saved, bytes.saved, item)))
            << item;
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
    expect_items_as_if_alone({.shape = {70, 32, 100, 100, 100}, .kernel = {5}, .stride = {5}}, Pass::ForwardTraining);
}

TEST_F(Gigabytes, Average) {
    Request request{.op = Op::Avg, .shape = {1024, 64, 228, 228}, .kernel = {2}, .stride = {2}};
    expect_items_as_if_alone(request, Pass::Forward);
    request.layout = Layout::ChannelsLast;
    request.shape[0] = 660;
    expect_items_as_if_alone(request, Pass::Backward);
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
    const Request request{.shape = {1, 1, (1 << 24) + 1}, .global = true};
    const FullSize run(request, Pass::ForwardTraining);
    as_floats(run.operands.source).back() = 3;
    run_pass(plan_pass(pooltune::Context(), request, Pass::ForwardTraining), Pass::ForwardTraining, run.operands);
    EXPECT_EQ(as_floats(run.operands.result)[0], 3);
    EXPECT_EQ(saved_position(resolve(request), run.operands.saved, 0), 1 << 24);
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
        expect_items_as_if_alone(
            {.layout = Layout::ChannelsLast, .shape = {3, channels, 28, 28}, .kernel = {2}, .stride = {2}},
            Pass::ForwardTraining);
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
