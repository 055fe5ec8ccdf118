// Every operator, type and rule for ties, on layers that reach each width of kernel and each way of joining steps.
#include <gmock/gmock.h>

#include "generators/general/list.h"
#include "runtime/general/recipe.h"
#include "tests/general/check.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

using enum DataType;
using testing::HasSubstr;

constexpr Layout last = Layout::ChannelsLast;

struct Layer {
    const char *name;
    Request request;
};

Request padded(Layout layout, const std::vector<int64_t> &shape, int64_t kernel, int64_t stride) {
    return {.layout = layout,
            .shape = shape,
            .kernel = {kernel},
            .stride = {stride},
            .pad_begin = {kernel / 2},
            .pad_end = {kernel / 2}};
}

const std::vector<Layer> layers{
    {"ManyChannels", padded(last, {1, 133, 9}, 3, 2)},
    {"SomeChannels", padded(last, {1, 33, 5, 9}, 3, 1)},
    {"SixteenChannels", padded(last, {1, 16, 3, 11}, 2, 2)},
    {"NineChannels", padded(last, {1, 9, 3, 11}, 3, 2)},
    {"Planes", padded(Layout::ChannelsFirst, {1, 35, 5, 7}, 3, 2)},
    {"SweptPlanes", padded(Layout::ChannelsFirst, {1, 3, 5, 31}, 3, 2)},
    {"WideWindows", padded(last, {1, 33, 4, 4}, 17, 1)},
    {"CellsInManyWindows", padded(last, {1, 5, 131}, 131, 1)},
    {"GlobalRows", {.shape = {1, 5, 77}, .global = true}},
    {"GlobalLongRows", {.shape = {1, 1, 4500}, .global = true}},
    {"GlobalChannels", {.layout = last, .shape = {1, 70, 37}, .global = true}},
    {"GlobalLongColumns", {.layout = last, .shape = {1, 65, 301}, .global = true}},
    {"DisjointPlanes", {.shape = {2, 3, 10, 53}, .kernel = {3}, .stride = {3}}},
    {"GlobalFewChannels", {.layout = last, .shape = {1, 3, 301}, .global = true}},
    {"AdaptivePlanes", {.shape = {1, 18, 10, 11}, .output_size = {3, 4}}},
    {"AdaptiveChannels", {.layout = last, .shape = {1, 33, 7, 5}, .output_size = {3, 8}}},
    {"AdaptiveLongSignal", {.shape = {1, 2, 2501}, .output_size = {1100}}},
    {"AdaptiveSignal", {.shape = {1, 1, 301}, .output_size = {130}}},
    {"WindowPastScratch", {.shape = {1, 1, 100004}, .kernel = {100003}, .stride = {2}}},
    {"AdaptivePastScratch", {.shape = {1, 1, 140001}, .output_size = {2}}},
};

void PrintTo(const Layer &layer, std::ostream *stream) {
    *stream << layer.name;
}

class GeneralKinds : public testing::TestWithParam<Layer> {};

TEST_P(GeneralKinds, AreRight) {
    const Request &layer = GetParam().request;
    uint64_t seed = 0;
    for (const Request &kind : every_kind()) {
        if (kind.op == Op::Lp && !layer.output_size.empty()) continue;
        const Request request = of_kind(layer, kind);
        for (const Pass pass : resolve(request).kernel_passes()) {
            if (kind.ties == Ties::First || pass == Pass::BackwardFromXY) expect_right_briefly(request, pass, seed++);
        }
    }
}

// The bound is that of docs/runtime.md.
TEST_P(GeneralKinds, KeepBoundedTemporaries) {
    const Request &layer = GetParam().request;
    for (const Request &kind : every_kind()) {
        if (kind.op == Op::Lp && !layer.output_size.empty()) continue;
        const Problem problem = resolve(of_kind(layer, kind));
        for (const Pass pass : problem.kernel_passes()) {
            EXPECT_LE(general::Recipe(make_view(problem, pass), pass, host_target()).temporary_bytes(),
                      24 * problem.input_elements() + 32 * problem.output_elements() + 1024);
        }
    }
}

INSTANTIATE_TEST_SUITE_P(, GeneralKinds, testing::ValuesIn(layers), testing::PrintToStringParamName());

// A listed sum multiplies by a reciprocal, and past max_listed_divisor the loops divide.
TEST(GeneralIntegers, RoundExactlyOnBothSidesOfTheLargestListedDivisor) {
    for (const int divisor : {1, 6, 98, general::max_listed_divisor - 1, general::max_listed_divisor + 3}) {
        for (const DataType dtype : {I8, U8}) {
            expect_right_briefly({.op = Op::Avg,
                                  .dtype = dtype,
                                  .layout = last,
                                  .shape = {1, 64, 400},
                                  .kernel = {127},
                                  .stride = {1},
                                  .divisor = Divisor::Number,
                                  .divisor_number = static_cast<double>(divisor)},
                                 Pass::Forward, divisor);
        }
    }
}

TEST(GeneralRepeat, TakesEachFloatTypeAndPadding) {
    for (const DataType dtype : {F32, F64, F16, BF16}) {
        for (int64_t kernel = 3; kernel <= 6; kernel++) {
            Request request = padded(Layout::ChannelsFirst, {3, 11, 37, 16 * kernel + 1}, kernel, kernel + kernel / 5);
            request.op = Op::Avg;
            request.dtype = dtype;
            request.divisor = Divisor::Full;
            EXPECT_EQ(general_kernel(request, Pass::Backward)->describe(), "repeated shares");
            expect_right_briefly(request, Pass::Backward, kernel);
        }
    }
}

TEST(GeneralBatches, InScratchWithAShorterLastOne) {
    const Request request =
        of_kind(padded(Layout::ChannelsFirst, {1, 53, 21, 23}, 3, 2), {.dtype = F16, .ties = Ties::Split});
    EXPECT_THAT(general_kernel(request, Pass::BackwardFromXY)->describe(), HasSubstr("in scratch"));
    expect_right(request, Pass::BackwardFromXY);
}

TEST(GeneralBatches, InTheWorkspaceAFewItemsAtATime) {
    const Request request{.op = Op::Lp, .layout = last, .shape = {3, 8, 50000}, .kernel = {2}, .stride = {9}, .p = 2.5};
    const auto kernel = general_kernel(request, Pass::Forward);
    EXPECT_THAT(kernel->describe(), HasSubstr("batches of 2 in the workspace"));
    EXPECT_LE(kernel->shared_bytes(), size_t{4} << 20);
    expect_right_briefly(request, Pass::Forward);
}

TEST(GeneralBatches, GlobalMaxWithAllTiesIsOnePass) {
    for (const Layout layout : {Layout::ChannelsFirst, last}) {
        const Request request{.layout = layout, .shape = {8, 512, 28, 28}, .global = true, .ties = Ties::All};
        EXPECT_EQ(general_kernel(request, Pass::BackwardFromXY)->describe(), "broadcast along rows");
    }
}

TEST(GeneralList, HasEachVariantOnceAndForSomeType) {
    for (size_t i = 0; i < general::variants.size(); i++) {
        EXPECT_EQ(general::index_of(general::variants[i]), i);
        EXPECT_TRUE(std::ranges::any_of(all_dtypes, [&](DataType dtype) {
            return serves(general::variants[i], dtype);
        })) << i;
    }
}

}  // namespace
}  // namespace pooltune::internal
