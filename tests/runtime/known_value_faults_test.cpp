// Inputs on which other pooling libraries have been reported to go wrong: special values, gradients and precision.
#include <cmath>

#include "measure/verify.h"
#include "tests/runtime/pooling.h"

namespace pooltune {
namespace {

using testing::Each;
using testing::ElementsAre;
using Numbers = std::vector<double>;

// Runs forward, or average's backward, in the problem's dtype.
Numbers run_typed(const Problem &problem, const Numbers &source, Pass pass = Pass::Forward) {
    const auto dtype = static_cast<internal::DataType>(problem.dtype);
    const Plan pool = plan(problem);
    const int64_t inputs = std::reduce(problem.shape.begin(), problem.shape.end(), int64_t{1}, std::multiplies());
    const std::vector<std::byte> from = internal::encode(dtype, source);
    std::vector<std::byte> to =
        internal::encode(dtype, Numbers(pass == Pass::Forward ? pool.output_elements() : inputs, 99));
    if (pass == Pass::Forward) {
        pool.forward({.x = from.data(), .y = to.data()});
    } else {
        pool.backward({.dy = from.data(), .dx = to.data()});
    }
    return internal::decode(dtype, to);
}

TEST(SpecialValues, MinusInfinityIsAnOrdinaryValue) {
    const Plan pool = plan({.shape = {1, 1, 2, 2}, .kernel = {2}, .stride = {1}});
    EXPECT_THAT(forward(pool, Floats(4, -INFINITY)), ElementsAre(-INFINITY));
    EXPECT_THAT(gradient(pool, Floats(4, -INFINITY), {1}), ElementsAre(1, 0, 0, 0));
    EXPECT_THAT(argmax(pool, Floats(4, -INFINITY)), ElementsAre(0));
}

TEST(SpecialValues, SoIsTheLeastInteger) {
    for (const auto &[dtype, least] : {std::pair(DataType::U8, 0), std::pair(DataType::I8, -128)}) {
        const Problem problem{.shape = {1, 1, 2, 2}, .kernel = {2}, .stride = {1}, .dtype = dtype};
        EXPECT_THAT(run_typed(problem, Numbers(4, least)), ElementsAre(least));
        EXPECT_THAT(argmax(plan(problem), std::vector(4, static_cast<int8_t>(least))), ElementsAre(0));
    }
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
    EXPECT_THAT(argmax(pool, Floats{9, 1, 2, 3}), ElementsAre(0));
    EXPECT_THAT(gradient(pool, {9, 1, 2, 3}, {1}), ElementsAre(1, 0, 0, 0));
    EXPECT_THAT(gradient(pool, {1, 2, 2, 2}, {1}), ElementsAre(0, 1, 0, 0));
}

TEST(SpecialValues, APositionIsRowMajorWithinItsWindow) {
    const Floats x{0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0};
    EXPECT_THAT(train(plan({.shape = {1, 2, 2, 3}, .window = Window::Global}), x).saved, ElementsAre(3, 3));
}

TEST(SpecialValues, EachRuleForTies) {
    const auto dx = [](Ties ties, const Floats &x) {
        return gradient_from_xy(plan({.shape = {1, 1, 4}, .window = Window::Global, .ties = ties}), x, {1});
    };
    for (const Floats &x : {Floats{1, 2, 2, 2}, Floats{INFINITY, NAN, -NAN, NAN}, Floats{-1, -0.0F, 0, -0.0F}}) {
        EXPECT_THAT(dx(Ties::First, x), ElementsAre(0, 1, 0, 0));
        EXPECT_THAT(dx(Ties::All, x), ElementsAre(0, 1, 1, 1));
        EXPECT_THAT(dx(Ties::Split, x), near({0, 1.0F / 3, 1.0F / 3, 1.0F / 3}));
    }
}

TEST(Indices, OfEightBitPlanesPass127) {
    const Problem problem{
        .shape = {1, 2, 12, 12}, .kernel = {2}, .stride = {2}, .layout = Layout::ChannelsLast, .dtype = DataType::I8};
    EXPECT_THAT(plan(problem).output_shape(), ElementsAre(1, 2, 6, 6));
    std::vector<int8_t> x(288);
    for (int i = 0; i < 288; i++) x[i] = static_cast<int8_t>(i / 2 - 72);
    const std::vector<int64_t> indices = argmax(plan(problem), x);
    const Numbers y = run_typed(problem, {x.begin(), x.end()});
    for (int i = 0; i < 72; i++) {
        EXPECT_EQ(indices[i], (i / 12 * 2 + 1) * 12 + i / 2 % 6 * 2 + 1);
        EXPECT_EQ(y[i], indices[i] - 72);
    }
}

TEST(Indices, EachFrameworkCountsInItsOwnWay) {
    const auto counted = [](Indices indices, Layout layout = Layout::ChannelsFirst) {
        Floats x(12);
        x[layout == Layout::ChannelsFirst ? 3 : 6] = x[layout == Layout::ChannelsFirst ? 9 : 7] = 1;
        return argmax(plan({.shape = {1, 2, 2, 3}, .window = Window::Global, .layout = layout, .indices = indices}), x);
    };
    EXPECT_THAT(counted(Indices::Plane), ElementsAre(3, 3));
    EXPECT_THAT(counted(Indices::Tensor), ElementsAre(3, 9));
    EXPECT_THAT(counted(Indices::TensorColumnMajor), ElementsAre(1, 7));
    EXPECT_THAT(counted(Indices::Tensor, Layout::ChannelsLast), ElementsAre(3, 9));
    const std::vector<int64_t> plane = counted(Indices::Plane, Layout::ChannelsLast);
    EXPECT_THAT((std::array{plane[0] * 2, plane[1] * 2 + 1}), ElementsAre(6, 7)) << "TensorFlow's are index * C + c";
}

TEST(Indices, UnpoolCountsThemInTheOutputThatWasAskedFor) {
    std::vector<int64_t> indices{6, 8, 16, 18};
    Floats expected(25);
    for (size_t i = 0; i < 4; i++) expected[indices[i]] = static_cast<float>(5 + i);
    const Plan unpool =
        plan({.op = Op::Unpool, .shape = {1, 1, 2, 2}, .kernel = {2}, .stride = {2}, .output_size = {5}});
    EXPECT_EQ(forward(unpool, {5, 6, 7, 8}, {.saved = indices.data()}), expected);
}

TEST(Indices, OfUnpoolsDuplicatesOnlyTheLastGetsAGradient) {
    std::vector<int64_t> indices{1, 1};
    const Plan unpool = plan({.op = Op::Unpool, .shape = {1, 1, 2}, .output_size = {3}});
    EXPECT_THAT(forward(unpool, {10, 20}, {.saved = indices.data()}), ElementsAre(0, 20, 0));
    const Floats dy(3, 1);
    Floats dx(2, garbage);
    unpool.backward({.dy = dy.data(), .saved = indices.data(), .dx = dx.data()});
    EXPECT_THAT(dx, ElementsAre(0, 1));
}

TEST(Lp, TakesAbsoluteValues) {
    for (const auto &[p, y] : {std::pair(1.0, 7.0F), std::pair(2.0, 5.0F), std::pair(3.0, 4.497941F)}) {
        EXPECT_THAT(forward(plan({.op = Op::Lp, .shape = {1, 1, 2}, .kernel = {2}, .stride = {1}, .p = p}), {-3, -4}),
                    near({y}));
    }
}

TEST(Lp, AWindowOfZerosHasAGradientOfZero) {
    const Plan pool = plan({.op = Op::Lp, .shape = {1, 1, 4}, .kernel = {2}, .stride = {2}});
    EXPECT_THAT(gradient_from_xy(pool, {0, 0, 3, 4}, {1, 1}), near({0, 0, 0.6F, 0.8F}));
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

TEST(Precision, AnF16SumDoesNotStall) {
    const Problem problem{
        .op = Op::Avg, .shape = {1, 3, 255, 255}, .kernel = {255}, .stride = {1}, .dtype = DataType::F16};
    EXPECT_THAT(run_typed(problem, Numbers(size_t{3} * 255 * 255, 0.5)), ElementsAre(0.5, 0.5, 0.5));
}

TEST(Precision, AnF16GradientMayBeSubnormal) {
    const Problem problem{
        .op = Op::Avg, .shape = {1, 64, 1, 410, 400}, .kernel = {1, 409, 399}, .stride = {1}, .dtype = DataType::F16};
    const Numbers dx = run_typed(problem, Numbers(256, 1), Pass::Backward);
    const double interior = std::round(4.0 / 163191 * 0x1p24) * 0x1p-24;
    EXPECT_EQ(std::ranges::count(dx, interior), 64 * 408 * 398);
}

TEST(Precision, AnF16GradientsSumDoesNotStall) {
    const Problem problem{.op = Op::Avg, .shape = {1, 1, 1, 1}, .dtype = DataType::F16, .output_size = {64}};
    EXPECT_THAT(run_typed(problem, Numbers(4096, 1), Pass::Backward), ElementsAre(4096));
}

TEST(Precision, AnIntegerAverageNeitherTruncatesNorOverflows) {
    const Problem problem{.op = Op::Avg, .shape = {1, 1, 17, 17}, .kernel = {17}, .stride = {1}, .dtype = DataType::I8};
    EXPECT_THAT(run_typed(problem, Numbers(289, 127)), ElementsAre(127));
}

TEST(Precision, AnIntegerAverageRoundsHalfToEven) {
    const Problem problem{.op = Op::Avg, .shape = {1, 1, 12}, .kernel = {2}, .stride = {2}, .dtype = DataType::I8};
    EXPECT_THAT(run_typed(problem, {0, 1, 1, 2, 2, 3, -1, 0, -2, -1, -3, -2}), ElementsAre(0, 2, 2, 0, -2, -2));
}

}  // namespace
}  // namespace pooltune
