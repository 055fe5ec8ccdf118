#include "measure/reference.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "measure/patterns.h"
#include "measure/reference_indices.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

using Floats = std::vector<float>;
using testing::ElementsAre;
using testing::FloatEq;
using testing::IsNan;

struct Answer : Expected {
    explicit Answer(Expected expected) : Expected(std::move(expected)), numbers(decode<float>(dtype, values)) {}
    Floats numbers;
};

std::vector<std::byte> typed(const Request &request, const Floats &values) {
    return encode(request.dtype, {values.begin(), values.end()});
}

Answer forward(const Request &request, const Floats &x) {
    return Answer(reference_forward(resolve(request), typed(request, x)));
}

Request whole(Op op, int64_t length) {
    return {.op = op, .shape = {1, 1, length}, .global = true};
}

TEST(Reference, MaxSkipsPaddingAndCountsItInPositions) {
    const Answer y = forward({.shape = {1, 1, 2, 2}, .kernel = {2}, .stride = {2}, .pad_begin = {1}, .pad_end = {1}},
                             {-1, -2, -3, -4});
    EXPECT_THAT(y.numbers, ElementsAre(-1, -2, -3, -4));
    EXPECT_THAT(y.positions, ElementsAre(3, 2, 1, 0));
}

TEST(Reference, MaxInThreeDilatedAxes) {
    Floats x(27);
    x[2 * 9 + 0 * 3 + 2] = 5;
    x[1 * 9 + 1 * 3 + 1] = 9;  // Between the taps.
    const Answer y = forward({.shape = {1, 1, 3, 3, 3}, .kernel = {2}, .stride = {1}, .dilation = {2}}, x);
    EXPECT_THAT(y.numbers, ElementsAre(5));
    EXPECT_THAT(y.positions, ElementsAre(0b101));
}

TEST(Reference, LayoutDecidesWhichValuesShareAWindow) {
    Request request{.shape = {2, 2, 2}, .global = true};
    const Floats x{1, 2, 3, 4, 8, 7, 6, 5};
    EXPECT_THAT(forward(request, x).numbers, ElementsAre(2, 4, 8, 6));
    request.layout = Layout::ChannelsLast;
    EXPECT_THAT(forward(request, x).numbers, ElementsAre(3, 4, 8, 7));
}

TEST(Reference, TheFirstMaximumOrTheFirstNanWins) {
    const auto winner = [](const Floats &x) { return forward(whole(Op::Max, std::ssize(x)), x).positions[0]; };
    EXPECT_EQ(winner({1, 2, 2, 2}), 1);
    EXPECT_EQ(winner({-0.0F, 0.0F}), 0);
    EXPECT_EQ(winner({-INFINITY, -INFINITY}), 0);
    EXPECT_EQ(winner({INFINITY, -NAN, NAN, 3}), 1);
    EXPECT_EQ(winner({0, 1e-45F}), 1);
}

TEST(Reference, EachDivisor) {
    const auto average = [](Divisor divisor, double number = 0) {
        return forward({.op = Op::Avg,
                        .shape = {1, 1, 4},
                        .kernel = {3},
                        .stride = {2},
                        .pad_begin = {1},
                        .pad_end = {1},
                        .ceil_mode = true,
                        .divisor = divisor,
                        .divisor_number = number},
                       {1, 2, 3, 4})
            .numbers;
    };
    EXPECT_THAT(average(Divisor::Valid), ElementsAre(1.5, 3, 4));
    EXPECT_THAT(average(Divisor::Padded), ElementsAre(1, 3, 2));
    EXPECT_THAT(average(Divisor::Full), ElementsAre(1, 3, FloatEq(4.0F / 3)));
    EXPECT_THAT(average(Divisor::Number, 2), ElementsAre(1.5, 4.5, 2));
}

TEST(Reference, BackwardGivesLosersZeroWhateverDyIs) {
    const Problem problem = resolve({.shape = {1, 1, 5}, .kernel = {2}, .stride = {1}});
    const std::vector<uint32_t> positions{1, 0, 1, 1};
    EXPECT_THAT(Answer(reference_backward(problem, Floats{2, 3, INFINITY, NAN}, positions)).numbers,
                ElementsAre(0, 5, 0, INFINITY, IsNan()));
}

TEST(Reference, BackwardMatchesFiniteDifferences) {
    for (uint64_t seed = 0; seed < 150; seed++) {
        const Request request = random_request(seed, {.elements = 150, .taps = 30, .channels = 3, .adaptive = true});
        SCOPED_TRACE(describe_request(request));
        const Problem problem = resolve(request);
        // Distinct whole numbers, so that a step of a half moves no maximum.
        Floats x(problem.input_elements());
        std::iota(x.begin(), x.end(), 0.0F);
        std::ranges::sort(x, {}, [&](float value) { return random_bits(seed, static_cast<uint64_t>(value)); });
        Floats dy(problem.output_elements());
        fill_pattern(dy, Pattern::Negative, problem, seed);

        const Answer y = forward(request, x);
        const Floats dx = Answer(reference_backward(problem, dy, y.positions)).numbers;
        for (size_t i = 0; i < x.size(); i++) {
            const float step = problem.op == Op::Max ? 0.5F : 1024;
            x[i] += step;
            const Floats moved = forward(request, x).numbers;
            x[i] -= step;
            double slope = 0;
            for (size_t o = 0; o < dy.size(); o++) slope += dy[o] * (moved[o] - y.numbers[o]) / step;
            ASSERT_NEAR(dx[i], slope, 1e-4 * std::abs(slope)) << "at " << i;
        }
    }
}

TEST(Reference, LpsGradientMatchesFiniteDifferences) {
    for (uint64_t seed = 0; seed < 40; seed++) {
        const Request request = random_request(
            seed, {.elements = 60, .taps = 20, .channels = 2, .ops = {Op::Lp}, .dtypes = {DataType::F64}});
        const Problem problem = resolve(request);
        std::vector<double> x(problem.input_elements()), dy(problem.output_elements());
        fill_pattern(x, Pattern::Negative, problem, seed);
        for (size_t i = 0; i < x.size(); i += 2) x[i] = -x[i];
        fill_pattern(dy, Pattern::Negative, problem, ~seed);
        const auto loss = [&] {
            return std::inner_product(dy.begin(), dy.end(),
                                      decode(problem.dtype, reference_forward(problem, x).values).begin(), 0.0);
        };
        const auto dx = decode(problem.dtype,
                               reference_backward_from_xy(problem, dy, x, reference_forward(problem, x).values).values);
        for (size_t i = 0; i < x.size(); i++) {
            const double before = loss();
            x[i] += 1e-7;
            ASSERT_NEAR(dx[i], (loss() - before) / 1e-7, 1e-4) << describe_request(request);
            x[i] -= 1e-7;
        }
    }
}

TEST(Reference, Lp) {
    const Request request{.op = Op::Lp, .shape = {1, 1, 2}, .kernel = {2}, .stride = {1}, .pad_end = {1}, .p = 3};
    EXPECT_THAT(forward(request, {-3, -4}).numbers, ElementsAre(FloatEq(4.497941F), 4));
    const Problem pairs = resolve({.op = Op::Lp, .shape = {1, 1, 4}, .kernel = {2}, .stride = {2}});
    EXPECT_THAT(Answer(reference_backward_from_xy(pairs, Floats{NAN, 1}, Floats{0, 0, -3, 4}, Floats{0, 5})).numbers,
                ElementsAre(0, 0, -0.6F, 0.8F));
}

TEST(Reference, AdaptiveWindows) {
    EXPECT_THAT(forward({.op = Op::Avg, .shape = {1, 1, 3}, .output_size = {5}}, {2, 4, 8}).numbers,
                ElementsAre(2, 3, 4, 6, 8));
    // The windows along a row are cells 0-1, 1-3 and 3-4, so a row of positions is 3 long.
    const Answer y = forward({.shape = {1, 1, 2, 5}, .output_size = {1, 3}}, {0, 0, 0, 7, 0, 1, 2, 0, 0, 9});
    EXPECT_THAT(y.numbers, ElementsAre(2, 7, 9));
    EXPECT_THAT(y.positions, ElementsAre(4, 2, 4));
}

TEST(Reference, EachRuleForTies) {
    const auto dx = [](Ties ties, const Floats &x, float y) {
        const Problem problem = resolve({.shape = {1, 1, 4}, .global = true, .ties = ties});
        return Answer(reference_backward_from_xy(problem, Floats{3}, x, Floats{y})).numbers;
    };
    EXPECT_THAT(dx(Ties::First, {1, 2, 2, 2}, 2), ElementsAre(0, 3, 0, 0));
    EXPECT_THAT(dx(Ties::All, {-1, 0, -0.0F, 0}, 0), ElementsAre(0, 3, 3, 3));
    EXPECT_THAT(dx(Ties::Split, {1, NAN, -NAN, NAN}, NAN), ElementsAre(0, 1, 1, 1));
}

TEST(Reference, AnIntegerAverageRoundsAboutItsZeroPointAndSaturates) {
    Request request{.op = Op::Avg,
                    .dtype = DataType::U8,
                    .shape = {1, 1, 5},
                    .kernel = {2},
                    .stride = {2},
                    .pad_end = {1},
                    .divisor = Divisor::Full,
                    .zero_point = 101};
    EXPECT_THAT(forward(request, {101, 102, 255, 254, 0}).numbers, ElementsAre(101, 255, 51));
    request.divisor = Divisor::Number;
    request.divisor_number = 1;
    EXPECT_THAT(forward(request, {0, 0, 255, 254, 7}).numbers, ElementsAre(0, 255, 7));
}

TEST(Reference, IndicesAndUnpooling) {
    // ONNX's example of storage_order 1: the last cell of each 2x2 window in a 5x5 plane, here for two channels.
    Request request{.shape = {1, 2, 5, 5}, .kernel = {2}, .stride = {2}, .indices = Indices::TensorColumnMajor};
    const std::vector<int64_t> indices = reference_indices(resolve(request), std::vector<uint32_t>(8, 3));
    EXPECT_THAT(indices, ElementsAre(6, 16, 8, 18, 31, 41, 33, 43));
    const Problem unpool = resolve(
        {.op = Op::Unpool, .shape = {1, 1, 1, 4}, .output_size = {2, 3}, .indices = Indices::TensorColumnMajor});
    const std::vector<int64_t> given{1, 4, 1, 6};
    EXPECT_THAT(Answer(reference_unpool(unpool, Pass::Forward, Floats{1, 2, 3, 4}, given)).numbers,
                ElementsAre(0, 0, 2, 3, 0, 0));
    EXPECT_THAT(Answer(reference_unpool(unpool, Pass::Backward, Floats{1, 2, 3, 4, 5, 6}, given)).numbers,
                ElementsAre(0, 3, 4, 0));
}

template <DataType dtype>
void expect_halves_round_to_even(double one_bits, double largest) {
    using F = Format<dtype>;
    EXPECT_EQ(F::encode(1), one_bits);
    EXPECT_EQ(F::decode(F::infinity - 1), largest);
    for (uint64_t bits = 0; bits + 1 < F::infinity; bits++) {
        const double half = (F::decode(bits) + F::decode(bits + 1)) / 2;
        ASSERT_EQ(F::encode(-F::decode(bits)), bits | F::sign);
        ASSERT_EQ(F::encode(half), bits + bits % 2);
        ASSERT_EQ(F::encode(std::nextafter(half, 0)), bits);
        ASSERT_EQ(F::encode(std::nextafter(half, HUGE_VAL)), bits + 1);
    }
    EXPECT_EQ(F::decode(F::encode(largest * 1.01)), HUGE_VAL);
    EXPECT_TRUE(std::isnan(F::decode(F::encode(NAN))));
}

TEST(Elements, EverySixteenBitFloatRoundsHalfToEven) {
    expect_halves_round_to_even<DataType::F16>(0x3c00, 65504);
    expect_halves_round_to_even<DataType::BF16>(0x3f80, 0x1.fep127);
    EXPECT_EQ(Format<DataType::F16>::decode(1), 0x1p-24);
}

TEST(Tolerance, EachTypeHasItsOwn) {
    const auto accepts_mean = [](DataType dtype, const std::vector<double> &x, double y) {
        const Problem problem =
            resolve({.op = Op::Avg, .dtype = dtype, .shape = {1, 1, std::ssize(x)}, .global = true});
        return first_wrong(reference_forward(problem, encode(dtype, x)), encode(dtype, {y})) < 0;
    };
    EXPECT_TRUE(accepts_mean(DataType::F16, {2048, 1, 1, 0}, 512.5));
    EXPECT_FALSE(accepts_mean(DataType::F16, {2048, 1, 1, 0}, 512));
    EXPECT_FALSE(accepts_mean(DataType::BF16, {1, 1, 0}, 0.6640625)) << "truncated";
    EXPECT_TRUE(accepts_mean(DataType::F64, {1, 0, 0}, 1.0 / 3 + 1e-15));
    EXPECT_FALSE(accepts_mean(DataType::F64, {1, 0, 0}, 1.0F / 3));
    EXPECT_TRUE(accepts_mean(DataType::I8, {-2, -3}, -2));
    EXPECT_FALSE(accepts_mean(DataType::I8, {-2, -3}, -3));
}

bool accepts(Op op, const Floats &x, float y) {
    return first_wrong(forward(whole(op, std::ssize(x)), x), Floats{y}) < 0;
}

TEST(Tolerance, MaxMustBeAnInputValueOrAnyNan) {
    EXPECT_TRUE(accepts(Op::Max, {1, 3}, 3));
    EXPECT_FALSE(accepts(Op::Max, {1, 3}, std::nextafter(3.0F, 4.0F)));
    EXPECT_TRUE(accepts(Op::Max, {-0.0F, 0.0F}, 0.0F));
    EXPECT_FALSE(accepts(Op::Max, {-0.0F, 0.0F}, 1e-45F));
    EXPECT_FALSE(accepts(Op::Max, {-0.0F, -1}, 0.0F));
    EXPECT_FALSE(accepts(Op::Max, {1e-45F, -1}, 0));
    EXPECT_TRUE(accepts(Op::Max, {NAN, 1}, -NAN));
    EXPECT_FALSE(accepts(Op::Max, {NAN, 1}, 1));
    EXPECT_FALSE(accepts(Op::Max, {2, 1}, NAN));
}

TEST(Tolerance, LpsSumMayOverflowOrUnderflow) {
    EXPECT_FALSE(accepts(Op::Lp, {3, -4}, 5.001F));
    EXPECT_FALSE(accepts(Op::Lp, {3e18F, 4e18F}, INFINITY));
    EXPECT_TRUE(accepts(Op::Lp, {3e30F, 4e30F}, INFINITY));
    EXPECT_TRUE(accepts(Op::Lp, {3e30F, 4e30F}, 5e30F));
    EXPECT_TRUE(accepts(Op::Lp, {3e-30F, 4e-30F}, 0));
    EXPECT_FALSE(accepts(Op::Lp, {3e-15F, 4e-15F}, 0));
    EXPECT_FALSE(accepts(Op::Lp, {NAN, 1}, INFINITY));
}

TEST(Tolerance, SumsMayErrByAShareOfTheirMagnitudes) {
    EXPECT_TRUE(accepts(Op::Avg, {1000, -1000}, 0.009F));
    EXPECT_FALSE(accepts(Op::Avg, {1000, -1000}, 0.011F));
    EXPECT_FALSE(accepts(Op::Avg, {1e-40F, 1e-40F}, 0));
    EXPECT_TRUE(accepts(Op::Avg, {INFINITY, 1}, INFINITY));
    EXPECT_FALSE(accepts(Op::Avg, {INFINITY, 1}, 3e38F));
    EXPECT_FALSE(accepts(Op::Avg, {INFINITY, 1}, -INFINITY));
    EXPECT_TRUE(accepts(Op::Avg, {INFINITY, -INFINITY}, NAN));
}

}  // namespace
}  // namespace pooltune::internal
