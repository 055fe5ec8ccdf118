// Layers chosen to reach each way of running a pass. If a change of heuristics sends one elsewhere, find another.
#include <gmock/gmock.h>

#include "tests/general/check.h"

namespace pooltune::internal {
namespace {

using enum Op;
using enum Layout;
using List = std::vector<int64_t>;

struct Case {
    const char *name;
    Request request;
    const char *forward, *backward;  // Part of each kernel's description.
};

Request sliding(Op op, Layout layout, const List &shape, const List &kernel, const List &stride,
                const List &padding = {}, const List &dilation = {}) {
    return {.op = op,
            .layout = layout,
            .shape = shape,
            .kernel = kernel,
            .stride = stride,
            .dilation = dilation,
            .pad_begin = padding,
            .pad_end = padding,
            .divisor = op == Avg ? Divisor::Valid : Divisor::Unstated};
}

Request global(Op op, Layout layout, const List &shape) {
    return {.op = op, .layout = layout, .shape = shape, .global = true};
}

const std::vector<Case> cases{
    {"WideChannels", sliding(Max, ChannelsLast, {1, 150, 23, 19}, {3}, {2}, {1}), "channels in 1 stage", "sweep"},
    {"ChannelsCutUp", sliding(Avg, ChannelsLast, {1, 1000, 9, 9}, {5}, {1}, {2}), "channels in 2 stages", "channels"},
    {"SmallPlanes", sliding(Max, ChannelsFirst, {1, 70, 5, 5}, {3}, {1}, {1}), "planes", "scatter, "},
    {"ImagesAsLanes", sliding(Avg, ChannelsLast, {19, 3, 20, 20}, {3}, {2}, {1}), "planes", "planes"},
    {"RowsAtStride1", sliding(Max, ChannelsFirst, {1, 1, 150, 301}, {3}, {1}, {1}, {2}), "across rows", "across rows"},
    {"RowsAtStride2", sliding(Max, ChannelsFirst, {1, 2, 101, 255}, {3}, {2}, {1}, {2}), "across rows", "scatter, "},
    {"AverageRowsAtStride2", sliding(Avg, ChannelsFirst, {1, 1, 200, 131}, {2}, {2}, {}, {3}), "across rows", "bands"},
    {"SweptInManyUnits", sliding(Max, ChannelsFirst, {1, 2, 101, 255}, {3}, {2}, {1}), "sweep", "sweep"},
    {"SweptSmallPlanes", sliding(Avg, ChannelsFirst, {2, 300, 14, 14}, {3}, {1}, {1}), "sweep", "sweep"},
    {"SweptVolumes", sliding(Max, ChannelsFirst, {1, 3, 13, 35, 61}, {2}, {2}), "sweep", "sweep"},
    {"StridedChannels", sliding(Max, ChannelsLast, {1, 40, 23, 19}, {4}, {3}, {1}), "gather", "gather across channels"},
    {"ScatterInRows", sliding(Max, ChannelsFirst, {1, 1, 150, 301}, {7}, {1}, {3}), "gather", "scatter, "},
    {"ScatterInPlanes", sliding(Max, ChannelsFirst, {1, 70, 19, 21}, {5}, {1}, {2}), "planes", "scatter, "},
    {"LoneSignal", sliding(Avg, ChannelsFirst, {1, 1, 70001}, {5}, {3}, {2}), "bands", "bands"},
    {"OneRgbVolume", sliding(Max, ChannelsLast, {1, 3, 5, 90, 41}, {3}, {2}, {1}), "bands", "scatter, "},
    {"AxisByAxis", sliding(Max, ChannelsLast, {1, 40, 6, 11, 13}, {3}, {1}, {1}), "3 stages", "scatter, "},
    {"Spans", sliding(Max, ChannelsLast, {1, 40, 19, 19}, {13}, {1}, {6}), "4 stages", "through f64"},
    {"SpansOfASum", sliding(Avg, ChannelsFirst, {1, 20, 300}, {25}, {1}, {12}), "2 stages", "2 stages"},
    {"SpansInBands", sliding(Avg, ChannelsFirst, {1, 1, 20011}, {100}, {3}, {50}), "bands in 3", "bands in 3"},
    {"TwoBytePositions", sliding(Max, ChannelsFirst, {1, 17, 700}, {257}, {1}, {128}), "planes", "through f64"},
    {"FourBytePositions", sliding(Max, ChannelsFirst, {1, 1, 260, 259}, {257}, {1}), "2 stages", "scatter"},
    {"PrimeSum", sliding(Avg, ChannelsLast, {1, 21, 400}, {131}, {1}, {65}), "1 stage", "1 stage"},
    {"WindowPastScratch", sliding(Max, ChannelsFirst, {1, 1, 2, 110000}, {2, 100003}, {5000}), "rows", "scatter"},
    {"WeightsPastScratch", sliding(Avg, ChannelsFirst, {1, 1, 130000}, {3}, {1}, {9}, {60000}), "rows", "rows"},
    {"CellsThatNoWindowHolds", sliding(Avg, ChannelsLast, {1, 16, 50, 50}, {2}, {7}, {1}, {3}), "channels", "channels"},
    {"PaddedAxisOfOne", sliding(Max, ChannelsFirst, {1, 1, 2, 1, 30000}, {2, 3, 3}, {1, 1, 5}, {0, 1, 0}), "",
     "scatter"},
    {"RowsFirst", sliding(Avg, ChannelsFirst, {1, 20, 60, 60}, {10}, {10}), "rows in 2 stages", "repeated"},
    {"BlocksOfLongCells", sliding(Max, ChannelsLast, {1, 257, 3, 61}, {3, 30}, {3, 30}), " stages", "scatter"},
    {"ColumnsOfLongCells", sliding(Avg, ChannelsLast, {1, 257, 19, 61}, {9, 30}, {9, 30}, {1}), "2 stages", "channels"},
    {"ColumnsInSeveralParts", sliding(Max, ChannelsLast, {1, 2051, 19}, {9}, {9}), "1 stage", "channels"},
    {"RepeatedWithGaps", sliding(Avg, ChannelsFirst, {2, 5, 61, 75}, {3, 2}, {4, 5}), "", "repeated"},
    {"RepeatedInOneWindow", sliding(Avg, ChannelsFirst, {2, 5, 7, 11}, {5, 9}, {3}), "", "repeated"},
    {"ScatterInShortRows", sliding(Max, ChannelsFirst, {2, 70, 13, 13}, {3}, {2}), "", "scatter, "},
    {"ScatterInSeveralRuns", sliding(Max, ChannelsLast, {1, 1031, 4, 5}, {5}, {1}, {2}), "", "scatter, "},
    {"ScatterOfFarTaps", sliding(Max, ChannelsFirst, {1, 3, 3, 64}, {3, 5}, {1}, {1 << 26, 2}, {1 << 26, 1}), "",
     "scatter"},
    {"ShortRows", global(Max, ChannelsFirst, {3, 50, 7, 7}), "along rows", "scatter"},
    {"LongRows", global(Max, ChannelsFirst, {1, 5, 64, 64}), "along rows", "scatter"},
    {"RowSums", global(Avg, ChannelsFirst, {1, 5, 33}), "along rows", "broadcast"},
    {"OneLargePlane", global(Max, ChannelsFirst, {1, 1, 317, 317}), "", "scatter"},
    {"SumOfOneLargePlane", global(Avg, ChannelsFirst, {1, 1, 317, 317}), "tree", "broadcast"},
    {"TreeOfFewChannels", global(Max, ChannelsLast, {1, 3, 71, 73}), "tree", "scatter"},
    {"SumsOfFewChannels", global(Avg, ChannelsLast, {1, 7, 71, 73}), "tree", "broadcast"},
    {"TreeOfManyChannels", global(Max, ChannelsLast, {1, 130, 17, 17}), "tree", "scatter"},
    {"SumsOfManyChannels", global(Avg, ChannelsLast, {1, 1030, 7, 7}), "tree", "broadcast"},
    {"ColumnsOfManyLeaves", global(Max, ChannelsLast, {4, 17, 4099}), "tree of columns", "scatter"},
    {"ColumnsPastOneCall", global(Avg, ChannelsLast, {4, 2063, 35}), "tree of columns", "broadcast"},
    {"MaxInParts", global(Max, ChannelsLast, {1, 70, 32, 33}), "tree", "scatter"},
    {"SumInParts", global(Avg, ChannelsLast, {2, 70, 32, 33}), "in the workspace: tree of columns", "broadcast"},
    {"TinyGlobal", global(Avg, ChannelsLast, {5, 20, 2, 2}), "channels", "broadcast"},
};

void PrintTo(const Case &tested, std::ostream *stream) {
    *stream << tested.name;
}

class GeneralForm : public testing::TestWithParam<Case> {};

TEST_P(GeneralForm, IsReachedAndRight) {
    const Case &tested = GetParam();
    for (const Pass pass : all_passes) {
        if (kernel_pass(tested.request.op, pass) != pass || pass == Pass::BackwardFromXY) continue;
        EXPECT_THAT(general_kernel(tested.request, pass)->describe(),
                    testing::HasSubstr(pass == Pass::Backward ? tested.backward : tested.forward))
            << name(pass);
        expect_right(tested.request, pass);
    }
}

INSTANTIATE_TEST_SUITE_P(, GeneralForm, testing::ValuesIn(cases), testing::PrintToStringParamName());

}  // namespace
}  // namespace pooltune::internal
