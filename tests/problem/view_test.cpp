#include "problem/view.h"

#include <gtest/gtest.h>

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
        Request request = random_request(seed);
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
