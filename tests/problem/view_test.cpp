#include "problem/view.h"

#include <gtest/gtest.h>

#include "problem/varying.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

View view_of(const Request &request) {
    return make_view(resolve(request));
}

std::string signature_of(const Request &request) {
    return signature(view_of(request));
}

// Built kernels are found by these strings, so a change here needs a new POOLTUNE_KERNEL_ABI.
TEST(Signature, Spelling) {
    EXPECT_EQ(
        signature_of({.shape = {32, 64, 112, 112}, .kernel = {3}, .stride = {2}, .pad_begin = {1}, .pad_end = {1}}),
        "max f32 112>56:k3s2p1+0 112>56:k3s2p1+0 inner=1");
    EXPECT_EQ(signature_of({.op = Op::Avg, .layout = Layout::ChannelsLast, .shape = {8, 2048, 7, 7}, .global = true}),
              "avg f32 49>1:k49s1 inner=2048 divisor=49");
    EXPECT_EQ(signature_of({.op = Op::Avg,
                            .shape = {1, 1, 6, 9},
                            .kernel = {2, 3},
                            .stride = {2, 1},
                            .dilation = {1, 2},
                            .padding = Padding::Same,
                            .divisor = Divisor::Valid}),
              "avg f32 6>3:k2s2 9>9:k3s1d2p2+2 inner=1 divisor=valid");
}

TEST(Signature, SpellingOfEachOperatorsOwnFields) {
    EXPECT_EQ(
        signature_of(
            {.op = Op::Avg, .dtype = DataType::U8, .shape = {1, 1, 60, 60}, .output_size = {7, 6}, .zero_point = 9}),
        "avg u8 60>7:adaptive 60>6:k10s10 inner=1 divisor=valid zero_point=9");
    EXPECT_EQ(signature_of({.op = Op::Lp, .dtype = DataType::BF16, .shape = {1, 1, 4}, .global = true, .p = 1.5}),
              "lp bf16 4>1:k4s1 inner=1 p=1.5");
    EXPECT_EQ(signature_of({.op = Op::Unpool,
                            .shape = {1, 1, 4, 4},
                            .kernel = {3},
                            .stride = {2},
                            .pad_begin = {1},
                            .pad_end = {1, 0}}),
              "unpool f32 4>7 4>8 inner=1 indices=plane:i64");
    const Problem split =
        resolve({.shape = {1, 1, 4}, .global = true, .ties = Ties::Split, .indices = Indices::Tensor});
    EXPECT_EQ(signature(make_view(split, Pass::BackwardFromXY)), "max f32 4>1:k4s1 inner=1 ties=split");
    EXPECT_EQ(signature(make_view(split, Pass::Forward)), "max f32 4>1:k4s1 inner=1");
}

TEST(View, AdaptiveWindowsSlideWhereTheyAreEvenlySpaced) {
    for (int64_t length = 1; length <= 30; length++) {
        for (int64_t outputs = 1; outputs <= 35; outputs++) {
            const Window w = resolve({.shape = {1, 1, length}, .output_size = {outputs}}).windows[0];
            int64_t longest = 0;
            bool even = length >= outputs;
            for (int64_t i = 0; i < outputs; i++) {
                ASSERT_EQ(w.cell(i, 0), i * length / outputs);
                ASSERT_EQ(w.cell(i, w.taps(i)), ceil_div((i + 1) * length, outputs));
                longest = std::max(longest, w.taps(i));
                even = even && w.taps(i) == w.taps(0) && w.cell(i, 0) == i * w.cell(1, 0);
            }
            ASSERT_EQ(w.kernel, longest);
            ASSERT_EQ(w.adaptive, !even) << length << " to " << outputs;
        }
    }
    EXPECT_EQ(view_of({.op = Op::Avg, .shape = {2, 3, 7, 7}, .output_size = {1}}),
              view_of({.op = Op::Avg, .shape = {2, 3, 7, 7}, .global = true}));
}

TEST(View, AnAdaptiveAxisIsNoSizeOfASlidingOne) {
    EXPECT_TRUE(varying_views(resolve({.shape = {1, 1, 10}, .output_size = {4}}), {Varies::Length}).empty());
}

TEST(View, LayoutDecidesWhereChannelsGo) {
    Request request{.shape = {2, 3, 8, 8}, .kernel = {2}, .stride = {2}};
    EXPECT_EQ(view_of(request).outer, 6);
    EXPECT_EQ(view_of(request).inner, 1);
    request.layout = Layout::ChannelsLast;
    EXPECT_EQ(view_of(request).outer, 2);
    EXPECT_EQ(view_of(request).inner, 3);
}

TEST(View, AxesThatPoolNothingFoldOutwardsAndInwards) {
    const View view = view_of({.shape = {2, 3, 5, 8, 7}, .kernel = {1, 2, 1}, .stride = {1, 2, 1}});
    EXPECT_EQ(view, view_of({.layout = Layout::ChannelsLast, .shape = {30, 7, 8}, .kernel = {2}, .stride = {2}}));
}

TEST(View, AnAxisBetweenPooledOnesOrWithAStrideStays) {
    EXPECT_EQ(signature_of({.shape = {1, 1, 4, 5, 6}, .kernel = {2, 1, 2}, .stride = {2, 1, 2}}),
              "max f32 4>2:k2s2 5>5:k1s1 6>3:k2s2 inner=1");
    EXPECT_EQ(signature_of({.shape = {1, 1, 5}, .kernel = {1}, .stride = {2}}), "max f32 5>3:k1s2 inner=1");
}

TEST(View, AWindowOverTheWholeInputIsGlobal) {
    const View global = view_of({.shape = {2, 3, 4, 5, 6}, .global = true});
    EXPECT_TRUE(global.is_global());
    EXPECT_EQ(global, view_of({.shape = {2, 3, 4, 5, 6}, .kernel = {4, 5, 6}, .stride = {7}}));
    EXPECT_EQ(global, view_of({.shape = {6, 1, 120}, .global = true}));
    EXPECT_FALSE(view_of({.shape = {1, 1, 4}, .kernel = {4}, .stride = {4}, .pad_begin = {1}}).is_global());
}

TEST(View, CeilModeIsEndPaddingForMax) {
    EXPECT_EQ(view_of({.shape = {1, 1, 8}, .kernel = {3}, .stride = {2}, .ceil_mode = true}),
              view_of({.shape = {1, 1, 8}, .kernel = {3}, .stride = {2}, .pad_end = {1}}));
}

TEST(View, ADivisorThatNeverVariesBecomesANumber) {
    Request request{.op = Op::Avg, .shape = {1, 1, 4}, .kernel = {3}, .stride = {2}, .pad_begin = {1}, .pad_end = {1}};
    const auto with = [&](Divisor divisor) {
        request.divisor = divisor;
        return signature_of(request);
    };
    EXPECT_EQ(with(Divisor::Valid), "avg f32 4>2:k3s2p1+0 inner=1 divisor=valid");
    EXPECT_EQ(with(Divisor::Padded), "avg f32 4>2:k3s2p1+0 inner=1 divisor=3");
    request.ceil_mode = true;
    EXPECT_EQ(with(Divisor::Padded), "avg f32 4>3:k3s2p1+1 inner=1 divisor=padded");
    EXPECT_EQ(with(Divisor::Full), "avg f32 4>3:k3s2p1+2 inner=1 divisor=3");
}

TEST(View, KeepsEverySizeAndItsSignatureIgnoresTheBatch) {
    for (uint64_t seed = 0; seed < 500; seed++) {
        Request request =
            random_request(seed, {.ops = all_ops, .dtypes = all_dtypes, .ties = all_ties, .adaptive = true});
        SCOPED_TRACE(describe_request(request));
        const Problem problem = resolve(request);
        const View view = make_view(problem);
        ASSERT_EQ(view.outer * view.item_inputs(), problem.input_elements());
        ASSERT_EQ(view.outer * view.item_outputs(), problem.output_elements());
        ASSERT_EQ(view.taps(), problem.taps());
        request.shape[0] += 5;
        ASSERT_EQ(signature_of(request), signature(view));
    }
}

}  // namespace
}  // namespace pooltune::internal
