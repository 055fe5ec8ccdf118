#include "measure/reference.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "measure/patterns.h"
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
        const Request request = random_request(seed, {.elements = 150, .taps = 30, .channels = 3});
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
