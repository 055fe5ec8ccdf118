// Schedules that reach a particular piece of a generator, which random draws would miss or reach only rarely.
#include <gtest/gtest.h>

#include "measure/verify.h"
#include "schedules/space.h"
#include "tests/support/lone_nan.h"
#include "tests/tuned/built_kernel.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

struct Case {
    const char *title;
    Request request;
    Pass pass;
    Settings settings;
};

template <class Field, class Value>
Request with(Field Request::*field, const Value &value, Request request) {
    request.*field = value;
    return request;
}

Request in(DataType dtype, Request request) {
    return with(&Request::dtype, dtype, std::move(request));
}

Request adaptive(Op op, Layout layout, std::vector<int64_t> shape, std::vector<int64_t> size) {
    return {.op = op, .layout = layout, .shape = std::move(shape), .output_size = std::move(size)};
}

std::vector<Case> cases() {
    constexpr Pass from_xy = Pass::BackwardFromXY;
    constexpr Pass forward = Pass::Forward, training = Pass::ForwardTraining, backward = Pass::Backward;
    return {
        {"RaggedLastChunk", sliding(Op::Max, first, {1, 3, 9, 201}, {3}, 2, 1), backward,
         schedule("separable", "rows", {{"tile_width", "16"}, {"tile_height", "2"}, {"prefetch", "1024"}})},
        {"RaggedLastStrip", sliding(Op::Avg, first, {1, 3, 29, 11}, {3}, 2, 1), backward,
         schedule("separable", "planes", {{"tile_height", "4"}, {"borders", "peeled"}})},
        {"RowShorterThanAVector", sliding(Op::Max, first, {2, 5, 7, 7}, {3}, 2, 1), training,
         schedule("separable", "rows", {{"prefetch", "4096"}})},
        {"ThreeChannelsAlongRows", sliding(Op::Max, last, {1, 3, 12, 150}, {3}, 2, 1), training,
         schedule("separable", "rows", {{"tile_width", "16"}, {"tile_height", "1"}})},
        {"PaddedAndClampedAxesTogether", sliding(Op::Max, last, {2, 20, 7, 9}, {3}, 1, 1, {2, 1}), training,
         schedule("separable", "channels", {{"tile_width", "2"}, {"tile_height", "1"}})},
        {"LongChainOfPositions", sliding(Op::Max, last, {2, 22, 40}, {33}, 1, 16), training,
         schedule("separable", "channels", {{"tile_width", "7"}, {"sharing", "blocks"}})},
        {"TwoBytePositions", sliding(Op::Max, last, {1, 16, 20, 20}, {17}, 1, 8), training,
         schedule("staged", "channels", {{"tile_width", "7"}, {"tile_height", "7"}, {"sharing", "blocks"}})},
        {"DoublingToAPrime", sliding(Op::Avg, first, {1, 4, 700}, {257}, 1, 128), forward,
         schedule("separable", "rows", {{"tile_width", "32"}})},
        {"BlocksThroughScratch", sliding(Op::Max, first, {1, 1, 50, 150}, {9}, 1, 4), forward,
         schedule("staged", "rows", {{"tile_width", "64"}, {"tile_height", "12"}, {"sharing", "blocks"}})},
        {"ScatterIntoTiles", sliding(Op::Max, first, {1, 1, 50, 150}, {9}, 1, 4), backward,
         schedule("scatter", "rows", {{"tile_width", "64"}, {"tile_height", "12"}})},
        {"ScatterGroupsOfPlanes", sliding(Op::Max, first, {1, 11, 13, 13}, {9}, 1, 4), backward,
         schedule("scatter", "planes", {{"group", "8"}})},
        {"RowsLoadedByPhase", sliding(Op::Max, first, {1, 2, 7, 27}, {3}, 2, 1), forward,
         schedule("separable", "rows", {{"start", "along"}})},
        {"StrideOfFour", sliding(Op::Max, first, {1, 3, 150}, {5}, 4, 1), training,
         schedule("separable", "rows", {{"tile_width", "16"}})},
        {"OutputsCopiedToCells", sliding(Op::Max, first, {1, 3, 11, 70}, {2}, 3, 1), backward,
         schedule("separable", "rows", {{"tile_width", "8"}, {"tile_height", "1"}})},
        {"PaddingThatNeverMoves", sliding(Op::Max, last, {1, 16, 5, 5}, {3}, 1, 2, {2}), forward,
         schedule("separable", "channels")},
        {"ScatterInPlaceByBlocks", sliding(Op::Max, last, {2, 48, 9, 10, 11}, {3}, 1, 1), backward,
         schedule("scatter", "channels", {{"channel_block", "16"}})},
        {"ScatterInPlaceOddChannels", sliding(Op::Max, last, {2, 37, 41, 23}, {17, 3}, 2, 1, {1, 2}), backward,
         schedule("scatter", "channels")},
        {"DoublingThroughScratch", sliding(Op::Max, first, {1, 2, 900}, {257}, 1, 128), training,
         schedule("staged", "rows", {{"tile_width", "256"}})},
        {"SumsThroughScratch", sliding(Op::Avg, last, {2, 3, 300}, {25}, 1, 12, {2}), backward,
         schedule("staged", "rows", {{"tile_width", "64"}})},
        {"OneRowOfLargeWindows", sliding(Op::Avg, first, {1, 3, 60, 60}, {30}, 30, 0), forward,
         schedule("separable", "rows", {{"tile_height", "1"}})},
        {"BytesAlongRows", in(DataType::I8, sliding(Op::Max, first, {1, 2, 9, 113}, {3}, 2, 1)), training,
         schedule("separable", "rows", {{"vector_width", "32"}, {"tile_height", "1"}})},
        {"IntegerTiesToEven",
         with(&Request::zero_point, 7, in(DataType::U8, sliding(Op::Avg, last, {1, 20, 8, 9}, {2, 3}, 1, 0))), forward,
         schedule("separable", "channels", {{"vector_width", "16"}, {"tile_height", "1"}})},
        {"IntegerBorders", in(DataType::I8, sliding(Op::Avg, first, {1, 2, 8, 35}, {3}, 1, 1)), forward,
         schedule("separable", "rows", {{"vector_width", "16"}, {"tile_height", "2"}})},
        {"EvenAndOddChannels", in(DataType::BF16, sliding(Op::Max, last, {1, 37, 7, 9}, {3}, 2, 1)), training,
         schedule("separable", "channels", {{"vector_width", "32"}, {"tile_width", "2"}, {"tile_height", "1"}})},
        {"HalvesScattered", in(DataType::F16, sliding(Op::Max, first, {1, 3, 13, 13}, {9}, 1, 4)), backward,
         schedule("scatter", "planes")},
        {"AdaptiveAlongRows", adaptive(Op::Max, first, {1, 3, 13, 29}, {6, 11}), training,
         schedule("separable", "rows")},
        {"AdaptiveGradient", adaptive(Op::Avg, last, {1, 16, 52, 5}, {7, 8}), backward, schedule("staged", "channels")},
        {"IndicesThatRound", adaptive(Op::Avg, first, {1, 2, 8, 10}, {5, 1}), backward,
         schedule("separable", "planes", {{"start", "along"}})},
        {"SharesOfLoadedTaps", sliding(Op::Avg, last, {1, 3, 5, 23}, {3}, 1, 1, {1, 2}), backward,
         schedule("separable", "rows", {{"tile_width", "8"}, {"tile_height", "2"}, {"start", "along"}})},
        {"AdaptiveScatter", adaptive(Op::Max, last, {2, 16, 13, 5}, {6, 8}), backward, schedule("scatter", "channels")},
        {"AdaptiveGather", adaptive(Op::Max, last, {2, 20, 7, 9, 10}, {3, 13, 6}), backward,
         schedule("separable", "channels", {{"prefetch", "256"}})},
        {"LargeWindowsOneByOne", adaptive(Op::Avg, last, {2, 70, 83, 11}, {2, 3}), forward,
         schedule("reduce", "channels",
                  {{"channel_block", "32"}, {"tile_width", "1"}, {"tile_height", "1"}, {"prefetch", "256"}})},
        {"TreeOverLargeWindows", adaptive(Op::Max, first, {1, 2, 8, 11, 131}, {3, 3, 7}), training,
         schedule("reduce", "rows", {{"tile_width", "4"}, {"tile_height", "1"}, {"tile_depth", "1"}, {"unroll", "6"}})},
        {"SumsOfUnevenWindows", adaptive(Op::Avg, last, {1, 3, 14, 65}, {4, 3}), forward,
         schedule("reduce", "rows", {{"tile_height", "1"}, {"prefetch", "1024"}})},
        {"FirstWinnerFromXY", sliding(Op::Max, first, {1, 2, 11, 70}, {3}, 2, 1), from_xy,
         schedule("separable", "rows", {{"tile_width", "8"}, {"tile_height", "2"}})},
        {"SplitBetweenWinners", with(&Request::ties, Ties::Split, sliding(Op::Max, last, {1, 17, 7, 8}, {3}, 1, 1)),
         from_xy, schedule("separable", "channels", {{"tile_width", "2"}, {"tile_height", "1"}})},
        {"AllWinnersInOnePass", with(&Request::ties, Ties::All, global(Op::Max, last, {2, 3, 9, 9})), from_xy,
         schedule("broadcast", "rows", {{"tile_width", "16"}})},
        {"LpOfNegativeZero", with(&Request::p, 1, in(DataType::F64, sliding(Op::Lp, first, {2, 3, 5}, {1}, 2, 0))),
         forward, schedule("separable", "rows", {{"vector_width", "4"}})},
        {"LpGradient", with(&Request::p, 2.5, sliding(Op::Lp, first, {1, 2, 9, 30}, {2}, 2, 0)), backward,
         schedule("separable", "rows", {{"tile_height", "1"}})},
        {"LpCellInNoWindow", sliding(Op::Lp, first, {1, 3, 8, 71}, {2}, 2, 0), backward,
         schedule("separable", "rows", {{"tile_width", "16"}, {"tile_height", "1"}})},
        {"TreeOverAGroup", global(Op::Max, first, {1, 21, 7, 7}), training,
         schedule("reduce", "rows", {{"group", "16"}})},
        {"NestedSums", global(Op::Avg, first, {1, 2, 1000, 1001}), forward,
         schedule("reduce", "rows", {{"unroll", "3"}})},
        {"NestedSumsOfManyChannels", global(Op::Avg, last, {1, 256, 33, 33}), forward, schedule("reduce", "channels")},
        {"FourBytePositions", global(Op::Max, last, {1, 3, 300, 300}), training,
         schedule("reduce", "rows", {{"unroll", "6"}})},
        {"OverlappingChannelBlocks", global(Op::Avg, last, {2, 70, 9, 14}), forward,
         schedule("reduce", "channels", {{"channel_block", "16"}, {"unroll", "3"}})},
        {"BlocksOfDoubleVectors", global(Op::Max, last, {1, 512, 28, 28}), training,
         schedule("reduce", "channels", {{"vector_width", "16"}, {"channel_block", "256"}, {"unroll", "12"}})},
        {"BroadcastToThreeChannels", global(Op::Max, last, {2, 3, 30, 31}), backward,
         schedule("broadcast", "rows", {{"tile_width", "32"}, {"prefetch", "1024"}})},
    };
}

class Directed : public testing::TestWithParam<std::tuple<size_t, Target>> {};

TEST_P(Directed, MatchesTheReference) {
    const auto [index, target] = GetParam();
    const Case chosen = cases()[index];
    const KernelSpec spec{make_view(resolve(chosen.request), chosen.pass), chosen.pass, target};
    const Schedule schedule = from_settings(spec, chosen.settings);  // Any CPU can tell whether it is legal.
    if (!runs(host_target(), target)) GTEST_SKIP() << "this CPU cannot run " << name(target);
    const BuiltKernel kernel(chosen.request, spec, schedule);
    EXPECT_EQ(Verifier(chosen.request, chosen.pass).check(kernel.context(1), kernel.context(3), true), "");
    const bool is_small = resolve(chosen.request).input_elements() <= 3000;
    if (is_small && launch(spec, schedule).has_twin) {
        EXPECT_EQ(check_lone_nans(kernel.context(1), chosen.request, chosen.pass), "");
    }
}

TEST(Baseline, PowersAndRoundingNeedNoLibm) {
    Request mean = in(DataType::I8, global(Op::Avg, first, {1, 8, 7, 7}));
    mean.divisor = Divisor::Number;
    mean.divisor_number = 100;
    for (const Request &request : {with(&Request::p, 2.5, global(Op::Lp, first, {1, 8, 7, 7})), mean}) {
        const KernelSpec spec{make_view(resolve(request)), Pass::Forward, all_targets.front()};
        const BuiltKernel kernel(request, spec, Space(spec).default_schedule());
        EXPECT_EQ(Verifier(request, spec.pass).check(kernel.context(1), kernel.context(3), true), "");
    }
}

// The pages that no window reads are never touched.
TEST(LargeBatch, ATunedKernelGoesPast2To31Elements) {
    constexpr int64_t batch = 8200, cells = 64 * 64 * 64, outputs = 64 * 2 * 2;
    const Request request = in(DataType::U8, sliding(Op::Max, last, {batch, 64, 64, 64}, {2}, 32, 0));
    const KernelSpec spec{make_view(resolve(request)), Pass::Forward, host_target()};
    const BuiltKernel kernel(request, spec, from_settings(spec, schedule("separable", "channels")));
    const std::unique_ptr<uint8_t, decltype(&std::free)> x(static_cast<uint8_t *>(std::calloc(batch, cells)),
                                                           std::free);
    ASSERT_NE(x, nullptr);
    std::vector<uint8_t> y(batch * outputs, 9), expected(y.size());
    for (const int64_t item : {0, 8190, 8191, 8192, 8199})
        x.get()[item * cells + 5] = expected[item * outputs + 5] = item % 200 + 1;
    plan_pass(kernel.context(1), request, Pass::Forward, true).forward({.x = x.get(), .y = y.data()});
    EXPECT_TRUE(y == expected);
}

INSTANTIATE_TEST_SUITE_P(Cases, Directed,
                         testing::Combine(testing::Range<size_t>(0, cases().size()),
                                          testing::Values(Target::X86_64_V3, Target::X86_64_V4)),
                         [](const auto &info) {
                             const bool wide = std::get<1>(info.param) == Target::X86_64_V4;
                             return std::string(cases()[std::get<0>(info.param)].title) + (wide ? "OnV4" : "OnV3");
                         });

}  // namespace
}  // namespace pooltune::internal
