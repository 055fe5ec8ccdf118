// Inputs on which other pooling libraries have been reported to go wrong: sizes, windows and arguments.
#include <cmath>

#include "tests/runtime/pooling.h"

namespace pooltune {
namespace {

using testing::Each;
using testing::ElementsAre;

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
    const Plan pool = plan({.shape = {1, 1, 9}, .kernel = {2}, .stride = {1}, .padding = {1}, .dilation = {2}});
    const Floats x{1, 9, 2, 8, 3, 7, 4, 6, 5};
    EXPECT_THAT(train(pool, x).y, ElementsAre(9, 2, 9, 3, 8, 4, 7, 5, 6));
    EXPECT_THAT(train(pool, x).saved, ElementsAre(1, 1, 0, 1, 0, 1, 0, 1, 0));
    EXPECT_THAT(argmax(pool, x), ElementsAre(1, 2, 1, 4, 3, 6, 5, 8, 7));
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

TEST(WindowContents, AdaptiveWindowsEndByRoundingUp) {
    EXPECT_THAT(forward(plan({.op = Op::Avg, .shape = {1, 1, 10}, .output_size = {3}}), counting(10, 0)),
                near({1.5, 4.5, 7.5}));
}

TEST(WindowContents, AdaptiveMaxIsTheSameInBothLayouts) {
    const auto to_last = [](const Floats &first) {
        const size_t cells = first.size() / 6;
        Floats last(first.size());
        for (size_t i = 0; i < first.size(); i++)
            last[(i / cells / 3 * cells + i % cells) * 3 + i / cells % 3] = first[i];
        return last;
    };
    Floats x = counting(216);
    for (float &value : x) value = std::sin(value);
    for (const int64_t size : {2, 4}) {
        const Plan first = plan({.shape = {2, 3, 6, 6}, .output_size = {size}});
        const Plan last = plan({.shape = {2, 3, 6, 6}, .layout = Layout::ChannelsLast, .output_size = {size}});
        const Floats dy = counting(first.output_elements());
        EXPECT_EQ(forward(last, to_last(x)), to_last(forward(first, x)));
        EXPECT_EQ(gradient(last, to_last(x), to_last(dy)), to_last(gradient(first, x, dy)));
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

TEST(Arguments, EveryOperatorTakesAnEmptyTensorAndNullPointers) {
    const std::vector<Problem> problems{{.op = Op::Max, .kernel = {2}, .stride = {2}, .dtype = DataType::F16},
                                        {.op = Op::Max, .output_size = {3}},
                                        {.op = Op::Avg, .kernel = {2}, .stride = {2}},
                                        {.op = Op::Avg, .output_size = {3}},
                                        {.op = Op::Lp, .window = Window::Global, .dtype = DataType::F64},
                                        {.op = Op::Unpool, .kernel = {2}, .stride = {2}, .indices = Indices::Tensor}};
    for (Problem problem : problems) {
        for (const int variant : {0, 1, 2, 3}) {
            problem.shape = {variant % 2, 1 - variant % 2, 8, 8};
            problem.layout = static_cast<Layout>(variant / 2);
            const Plan empty = plan(problem);
            EXPECT_EQ(empty.output_elements() + empty.saved_bytes() + empty.workspace_bytes(), 0);
            for (const auto pass :
                 {&Plan::forward, &Plan::forward_training, &Plan::backward, &Plan::backward_from_xy}) {
                EXPECT_NO_THROW((empty.*pass)({}));
            }
            if (problem.op != Op::Max) continue;
            EXPECT_NO_THROW(empty.saved_to_indices({}, nullptr));
            EXPECT_NO_THROW(empty.indices_to_saved({}, nullptr));
        }
    }
}

TEST(Arguments, AnOutputSizeOfZeroOrOneThatIsEnormousIsNamed) {
    expect_refusal({.op = Op::Avg, .shape = {1, 64, 10, 9, 8}, .output_size = {0}},
                   "output_size is [0, 0, 0], but it must be at least 1");
    expect_refusal({.op = Op::Avg, .shape = {2, 2, 2}, .output_size = {9132760301568586890}},
                   "output_size is 9132760301568586890, but it must be at most");
}

TEST(Arguments, AZeroStrideOrKernelIsNamed) {
    expect_refusal({.op = Op::Avg, .shape = {10, 3, 20, 20}, .kernel = {4}, .stride = {0}}, "stride is [0, 0]");
    expect_refusal({.shape = {1, 1, 1, 1, 1}, .kernel = {0}, .stride = {1}}, "kernel is [0, 0, 0]");
}

}  // namespace
}  // namespace pooltune
