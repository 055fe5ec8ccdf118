// Inputs on which other pooling libraries have been reported to go wrong.
#include <cmath>

#include "measure/verify.h"
#include "tests/runtime/pooling.h"

namespace pooltune {
namespace {

using testing::Each;
using testing::ElementsAre;

auto near(const Floats &expected) {
    return testing::Pointwise(testing::FloatNear(1e-5F), expected);
}

void expect_refusal(const Problem &problem, const std::string &message) {
    EXPECT_THAT([&] { plan(problem); }, fails_with(POOLTUNE_INVALID_PROBLEM, message));
}

TEST(OutputSize, CeilModeAddsNoWindowPastTheInput) {
    const Plan pool = plan({.shape = {1, 1, 6, 7}, .kernel = {1}, .stride = {2}, .ceil_mode = true});
    EXPECT_THAT(pool.output_shape(), ElementsAre(1, 1, 3, 4));
    EXPECT_THAT(forward(pool, counting(42)), ElementsAre(1, 3, 5, 7, 15, 17, 19, 21, 29, 31, 33, 35));
}

TEST(OutputSize, NoEmptyCeilWindowDividesByZero) {
    const Plan pool = plan({.op = Op::Avg,
                            .shape = {1, 16, 4, 4},
                            .kernel = {1, 2},
                            .stride = {2},
                            .padding = {0, 1},
                            .ceil_mode = true,
                            .divisor = Divisor::Valid});
    EXPECT_THAT(pool.output_shape(), ElementsAre(1, 16, 2, 3));
    EXPECT_THAT(forward(pool, Floats(256, 1)), Each(1));
}

TEST(OutputSize, AWindowThatStartsInTheEndPadIsDropped) {
    const Plan pool = plan({.shape = {1, 2, 3, 6, 5}, .kernel = {3}, .stride = {3}, .padding = {1}, .ceil_mode = true});
    EXPECT_THAT(pool.output_shape(), ElementsAre(1, 2, 2, 3, 2));
}

TEST(OutputSize, ACallerThatKeepsTheExtraCeilWindowIsTold) {
    Problem problem{
        .shape = {1, 30, 15, 20}, .kernel = {3}, .stride = {5, 6}, .ceil_mode = true, .expected_output = {1, 30, 3, 4}};
    EXPECT_THAT(plan(problem).output_shape(), ElementsAre(1, 30, 3, 4));
    problem.expected_output = {1, 30, 4, 4};
    expect_refusal(problem, "expected_output is [1, 30, 4, 4], but the output is [1, 30, 3, 4]");
}

TEST(OutputSize, TheDropRuleAppliesToAverages) {
    const Plan pool = plan({.op = Op::Avg,
                            .shape = {1, 3, 2, 2},
                            .kernel = {3},
                            .stride = {3},
                            .padding = {1},
                            .ceil_mode = true,
                            .divisor = Divisor::Padded});
    EXPECT_THAT(forward(pool, counting(12)), near({10.0F / 9, 26.0F / 9, 42.0F / 9}));
}

TEST(OutputSize, ALongOutputHasItsExactLength) {
    EXPECT_THAT(plan({.shape = {1, 1, 19199998}, .kernel = {1921}, .stride = {1}, .padding = {960}}).output_shape(),
                ElementsAre(1, 1, 19199998));
}

TEST(OutputSize, AKernelLongerThanTheInputIsRefused) {
    expect_refusal({.shape = {1, 1, 4}, .kernel = {3}, .stride = {2}, .dilation = {2}}, "no window fits");
}

TEST(OutputSize, SamePadsCountDilation) {
    const Plan same =
        plan({.shape = {1, 1, 5, 7}, .kernel = {3}, .stride = {2}, .padding_mode = PaddingMode::Same, .dilation = {2}});
    EXPECT_THAT(same.output_shape(), ElementsAre(1, 1, 3, 4));
    EXPECT_THAT(forward(same, counting(35)), ElementsAre(17, 19, 21, 21, 31, 33, 35, 35, 31, 33, 35, 35));
}

TEST(OutputSize, ADilatedPadMayExceedHalfTheKernel) {
    const Plan pool = plan({.shape = {1, 1, 8, 8}, .kernel = {3}, .stride = {1}, .padding = {2}, .dilation = {2}});
    EXPECT_THAT(pool.output_shape(), ElementsAre(1, 1, 8, 8));
    EXPECT_EQ(forward(pool, counting(64))[0], 19);
}

TEST(WindowContents, OverhangIsNotPadding) {
    const Plan pool = plan({.op = Op::Avg,
                            .shape = {1, 1, 4, 4},
                            .kernel = {3},
                            .stride = {2},
                            .padding = {1},
                            .ceil_mode = true,
                            .divisor = Divisor::Padded});
    EXPECT_THAT(forward(pool, counting(16)), near({14.0F / 9, 10.0F / 3, 2, 19.0F / 3, 11, 6, 4.5, 7.5, 4}));
}

TEST(WindowContents, EndPadsCount) {
    const Plan pool = plan({.op = Op::Avg,
                            .shape = {1, 1, 9},
                            .kernel = {7},
                            .stride = {3},
                            .padding_end = {3},
                            .ceil_mode = true,
                            .divisor = Divisor::Padded});
    EXPECT_THAT(forward(pool, counting(9)), near({4, 39.0F / 7, 4}));
}

TEST(WindowContents, AClippedWindowDividesByItsOwnCells) {
    const Plan pool = plan({.op = Op::Avg,
                            .shape = {1, 1, 5},
                            .kernel = {4},
                            .stride = {3},
                            .ceil_mode = true,
                            .divisor = Divisor::Valid});
    EXPECT_THAT(forward(pool, counting(5)), near({2.5, 4.5}));
}

TEST(WindowContents, ADilatedWindowKeepsItsPhaseAtTheBorder) {
    const Trained result =
        train(plan({.shape = {1, 1, 9}, .kernel = {2}, .stride = {1}, .padding = {1}, .dilation = {2}}),
              {1, 9, 2, 8, 3, 7, 4, 6, 5});
    EXPECT_THAT(result.y, ElementsAre(9, 2, 9, 3, 8, 4, 7, 5, 6));
    EXPECT_THAT(result.saved, ElementsAre(1, 1, 0, 1, 0, 1, 0, 1, 0));
}

TEST(WindowContents, WindowsWithNoRealCellAreRefused) {
    expect_refusal(
        {.shape = {1, 1, 1, 224}, .kernel = {3}, .stride = {6}, .padding = {1}, .dilation = {2}, .ceil_mode = true},
        "holds only padding");
    expect_refusal({.op = Op::Avg,
                    .shape = {1, 3, 32, 32},
                    .kernel = {1, 3},
                    .stride = {1, 3},
                    .padding = {1, 3},
                    .divisor = Divisor::Valid},
                   "holds only padding");
}

TEST(WindowContents, MaxPaddingIsNotZero) {
    EXPECT_THAT(forward(plan({.shape = {1, 1, 2, 2}, .kernel = {2}, .stride = {2}, .padding = {1}}), Floats(4, -1)),
                ElementsAre(-1, -1, -1, -1));
}

TEST(SpecialValues, MinusInfinityIsAnOrdinaryValue) {
    const Plan pool = plan({.shape = {1, 1, 2, 2}, .kernel = {2}, .stride = {1}});
    EXPECT_THAT(forward(pool, Floats(4, -INFINITY)), ElementsAre(-INFINITY));
    EXPECT_THAT(gradient(pool, Floats(4, -INFINITY), {1}), ElementsAre(1, 0, 0, 0));
}

TEST(SpecialValues, NanStaysNan) {
    EXPECT_THAT(forward(plan({.shape = {1, 1, 4, 4, 4}, .kernel = {2}, .stride = {2}}), Floats(64, NAN)),
                testing::AllOf(testing::SizeIs(8), Each(testing::IsNan())));
    EXPECT_THAT(forward(plan({.shape = {1, 1, 3, 3}, .kernel = {3}, .stride = {1}}), Floats(9, NAN)),
                ElementsAre(testing::IsNan()));
}

TEST(SpecialValues, TheFirstMaximumGetsTheGradient) {
    const Plan pool = plan({.shape = {1, 1, 4}, .window = Window::Global});
    EXPECT_THAT(train(pool, {9, 1, 2, 3}).saved, ElementsAre(0));
    EXPECT_THAT(gradient(pool, {9, 1, 2, 3}, {1}), ElementsAre(1, 0, 0, 0));
    EXPECT_THAT(gradient(pool, {1, 2, 2, 2}, {1}), ElementsAre(0, 1, 0, 0));
}

TEST(SpecialValues, APositionIsRowMajorWithinItsWindow) {
    const Floats x{0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0};
    EXPECT_THAT(train(plan({.shape = {1, 2, 2, 3}, .window = Window::Global}), x).saved, ElementsAre(3, 3));
}

TEST(Backward, OverwritesGarbageAndLosesNoGradient) {
    const Floats dx =
        gradient(plan({.shape = {2, 3, 8, 8}, .kernel = {2}, .stride = {2}}), counting(384), counting(96));
    Floats expected(384);
    for (size_t o = 0; o < 96; o++) expected[(o / 4 * 2 + 1) * 8 + o % 4 * 2 + 1] = static_cast<float>(o + 1);
    EXPECT_EQ(dx, expected);
}

TEST(Backward, AKernelAsLargeAsTheInputInBothLayouts) {
    const Context context;
    for (const auto layout : {internal::Layout::ChannelsFirst, internal::Layout::ChannelsLast}) {
        const internal::Request request{.layout = layout, .shape = {4, 32, 32, 32}, .kernel = {32}, .stride = {32}};
        EXPECT_EQ(internal::verify(context, request, internal::Pass::Backward), "");
    }
}

TEST(Backward, OverlappingWindowsAddInAFixedOrder) {
    const Plan pool = plan({.shape = {1, 1, 5, 5}, .kernel = {3}, .stride = {2}});
    Floats x(25);
    x[12] = 1;
    const Floats first = gradient(pool, x, {1e8, 1, -1e8, 1});
    EXPECT_THAT(first[12], testing::AnyOf(0, 1, 2));  // What the orders of adding give.
    for (int run = 0; run < 100; run++) ASSERT_EQ(gradient(pool, x, {1e8, 1, -1e8, 1}), first);
}

TEST(Backward, ThreeAxesGiveTheSameBitsOnEveryRunAndThreadCount) {
    for (const Op op : {Op::Max, Op::Avg}) {
        const Problem problem{.op = op,
                              .shape = {1, 8, 16, 16, 16},
                              .kernel = {3},
                              .stride = {2},
                              .padding = {1},
                              .divisor = op == Op::Avg ? Divisor::Valid : Divisor::Unstated};
        Floats x = counting(size_t{8} * 16 * 16 * 16);
        for (float &value : x) value = std::sin(value);
        const Floats dy(x.begin(), x.begin() + std::ssize(x) / 8);
        const Floats first = gradient(Context({.threads = 1}).plan(problem), x, dy);
        for (const int threads : {2, 3, 8, 16}) {
            const Plan pool = Context({.threads = threads}).plan(problem);
            for (int run = 0; run < 25; run++) ASSERT_TRUE(gradient(pool, x, dy) == first) << threads << " threads";
        }
    }
}

TEST(Arguments, AnEmptyTensorSucceedsAndTheNextCallWorks) {
    const Context context;
    for (const Layout layout : {Layout::ChannelsFirst, Layout::ChannelsLast}) {
        for (const int64_t batch : {0, 1}) {
            const Plan empty =
                context.plan({.shape = {batch, 1 - batch, 4, 4}, .kernel = {2}, .stride = {1}, .layout = layout});
            EXPECT_THAT(empty.output_shape(), ElementsAre(batch, 1 - batch, 3, 3));
            EXPECT_THAT(forward(empty, {}), testing::IsEmpty());
            EXPECT_THAT(gradient(empty, {}, {}), testing::IsEmpty());
        }
    }
    EXPECT_THAT(forward(context.plan({.shape = {1, 1, 2}, .window = Window::Global}), {1, 2}), ElementsAre(2));
}

TEST(Arguments, AZeroStrideOrKernelIsNamed) {
    expect_refusal({.op = Op::Avg, .shape = {10, 3, 20, 20}, .kernel = {4}, .stride = {0}}, "stride is [0, 0]");
    expect_refusal({.shape = {1, 1, 1, 1, 1}, .kernel = {0}, .stride = {1}}, "kernel is [0, 0, 0]");
}

}  // namespace
}  // namespace pooltune
