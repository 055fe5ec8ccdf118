// Sizes at which 32-bit offsets and f32 sums go wrong.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <numeric>
#include <span>

#include "measure/reference.h"
#include "tests/general/check.h"

namespace pooltune::internal {
namespace {

std::vector<float> run_all(const Request &request, Pass pass, const std::vector<float> &source, void *saved = nullptr) {
    const Problem problem = resolve(request);
    std::vector<float> result(pass == Pass::Backward ? problem.input_elements() : problem.output_elements());
    const auto kernel = general_kernel(request, pass);
    run_kernel(*kernel, {std::as_bytes(std::span(source)).data(), std::as_writable_bytes(std::span(result)).data(),
                         static_cast<std::byte *>(saved)});
    return result;
}

// Equal terms make an f32 sum drift, because each addition rounds the same way.
TEST(GeneralSums, MeanOfManyEqualCells) {
    const std::vector<float> x(1 << 24, 0.1f);
    for (const Request &request : std::vector<Request>{
             {.op = Op::Avg, .shape = {1, 1, 4096, 4096}, .global = true},
             {.op = Op::Avg, .shape = {1, 4096, 4096}, .global = true},
             {.op = Op::Avg, .layout = Layout::ChannelsLast, .shape = {1, 2, 1 << 23}, .global = true},
             {.op = Op::Avg, .layout = Layout::ChannelsLast, .shape = {1, 64, 1 << 18}, .global = true},
             {.op = Op::Avg, .shape = {1, 1, 4096, 4096}, .kernel = {4095}, .stride = {2}},
             {.op = Op::Avg, .shape = {1, 1, 1 << 24}, .kernel = {1 << 23}, .stride = {1 << 23}}}) {
        EXPECT_THAT(run_all(request, Pass::Forward, x), testing::Each(testing::FloatNear(0.1f, 1e-6f)));
    }
}

TEST(GeneralSums, GradientOfACellInManyWindows) {
    constexpr int64_t windows = 1 << 20;
    Request request{
        .shape = {1, 1, 1}, .kernel = {windows}, .stride = {1}, .pad_begin = {windows - 1}, .pad_end = {windows - 1}};
    const std::vector<float> dy(windows, 0.1f);
    std::vector<uint32_t> positions(windows);
    for (int64_t i = 0; i < windows; i++) positions[i] = static_cast<uint32_t>(windows - 1 - i);
    const auto is_the_sum = testing::ElementsAre(testing::FloatNear(0.1f * windows, 1e-6f * windows));
    EXPECT_THAT(run_all(request, Pass::Backward, dy, positions.data()), is_the_sum);
    request.op = Op::Avg;
    request.divisor = Divisor::Valid;
    EXPECT_THAT(run_all(request, Pass::Backward, dy), is_the_sum);
}

// Large enough that tiles are cleared before they are written.
TEST(GeneralGradients, StridedAndLargerThanCache) {
    constexpr int64_t channels = 64;
    constexpr int64_t side = 387;
    const Request request{.op = Op::Avg,
                          .layout = Layout::ChannelsLast,
                          .shape = {1, channels, side, side},
                          .kernel = {3},
                          .stride = {3}};
    std::vector<float> dy(channels * side * side / 9);
    std::iota(dy.begin(), dy.end(), 1.0f);
    const std::vector<float> dx = run_all(request, Pass::Backward, dy);
    EXPECT_EQ(first_wrong(reference_backward(resolve(request), std::as_bytes(std::span(dy)), {}),
                          std::as_bytes(std::span(dx))),
              -1);
}

// One plane of 5 x 2^30 cells, with windows so far apart that only a few pages of it are ever touched.
class GeneralHugePlane : public testing::Test {
protected:
    static constexpr int64_t width = int64_t{1} << 30;
    static constexpr size_t bytes = 5 * width * sizeof(float);

    void SetUp() override {
        memory_ = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory_ == MAP_FAILED) GTEST_SKIP() << "this system will not map 20 GiB of untouched memory";
    }
    void TearDown() override {
        if (memory_ != MAP_FAILED) munmap(memory_, bytes);
    }
    float &cell(int64_t row, int64_t column) { return static_cast<float *>(memory_)[row * width + column]; }
    std::byte *plane() { return static_cast<std::byte *>(memory_); }

    // Two windows, each of rows 0, 2 and 4: one over the first two columns, and one over the last two.
    Request request_{.shape = {1, 1, 5, width}, .kernel = {3, 2}, .stride = {1, width - 2}, .dilation = {2, 1}};
    std::array<float, 2> y_{};
    std::array<uint8_t, 2> saved_{};
    std::byte *y_bytes_ = std::as_writable_bytes(std::span(y_)).data();
    std::byte *saved_bytes_ = std::as_writable_bytes(std::span(saved_)).data();

private:
    void *memory_ = MAP_FAILED;
};

TEST_F(GeneralHugePlane, Forward) {
    cell(2, 0) = 6;
    cell(4, width - 1) = 12;
    const auto max = general_kernel(request_, Pass::ForwardTraining);
    run_units(*max, {plane(), y_bytes_, saved_bytes_}, {0, max->units()});
    EXPECT_THAT(y_, testing::ElementsAre(6, 12));
    EXPECT_THAT(saved_, testing::ElementsAre(2, 5));

    request_.op = Op::Avg;
    const auto avg = general_kernel(request_, Pass::Forward);
    run_units(*avg, {plane(), y_bytes_}, {0, avg->units()});
    EXPECT_THAT(y_, testing::ElementsAre(testing::FloatEq(1), testing::FloatEq(2)));
}

// Each window is small, but one box of them spans more than 32-bit offsets do.
TEST_F(GeneralHugePlane, WindowsFarApart) {
    for (int row = 0; row < 5; row++) cell(row, row % 2) = static_cast<float>(row + 1);
    const Request request{.shape = {1, 1, 10, width / 2}, .kernel = {1, 2}, .stride = {2, width}};
    std::array<float, 5> y{};
    run_kernel(*general_kernel(request, Pass::Forward), {plane(), std::as_writable_bytes(std::span(y)).data()});
    EXPECT_THAT(y, testing::ElementsAre(1, 2, 3, 4, 5));
}

TEST_F(GeneralHugePlane, LastUnitOfBackward) {
    y_ = {6, 12};
    saved_ = {2, 5};
    cell(4, width - 2) = 99;
    const auto kernel = general_kernel(request_, Pass::Backward);
    run_units(*kernel, {y_bytes_, plane(), saved_bytes_}, {kernel->units() - 1, kernel->units()});
    EXPECT_EQ(cell(4, width - 2), 0);
    EXPECT_EQ(cell(4, width - 1), 12);
}

// Rounding must see the exact sum, which here is past 32 bits and one above a tie.
TEST(GeneralSums, IntegerMeanOfManyCells) {
    constexpr int64_t cells = int64_t{1} << 25;
    std::vector<uint8_t> x(cells + 1, 254);
    std::fill_n(x.begin(), cells / 2, 255);
    const auto mean = [&](Request request) {
        request.op = Op::Avg;
        request.dtype = DataType::U8;
        uint8_t y = 0;
        run_kernel(*general_kernel(request, Pass::Forward),
                   {std::as_bytes(std::span(x)).data(), reinterpret_cast<std::byte *>(&y)});
        return y;
    };
    for (const int expected : {254, 255}) {
        EXPECT_EQ(mean({.shape = {1, 1, cells}, .global = true}), expected);
        EXPECT_EQ(mean({.shape = {1, 1, cells + 1}, .kernel = {cells}, .stride = {2}}), expected);
        x[cells - 1] = 255;
    }
}

TEST(GeneralPlans, ScratchIsBoundedAtAnySize) {
    const std::vector<Request> layers{{.shape = {1 << 10, 1000, 1000, 1000}, .kernel = {13}, .stride = {1}},
                                      {.shape = {1, 1, max_extent}, .kernel = {1921}, .stride = {1}},
                                      {.shape = {1, 1, max_extent}, .kernel = {1 << 30}, .stride = {1}},
                                      {.shape = {1, 3, 1 << 28, 9000, 9000}, .kernel = {3}, .stride = {2}},
                                      {.shape = {2, max_extent, 9}, .kernel = {5}, .stride = {1}},
                                      {.shape = {1, 100000, max_extent}, .global = true},
                                      {.shape = {1, 15, max_extent}, .global = true},
                                      {.shape = {1, 2, max_extent}, .output_size = {1000}},
                                      {.shape = {1, 2, 10}, .output_size = {100003}}};
    for (Request request : layers) {
        for (const Request &kind : every_kind()) {
            if (kind.op == Op::Lp && !request.output_size.empty()) continue;
            request = of_kind(request, kind);
            for (const Layout layout : {Layout::ChannelsFirst, Layout::ChannelsLast}) {
                request.layout = layout;
                for (const Pass pass : resolve(request).kernel_passes()) {
                    const auto kernel = general_kernel(request, pass);
                    EXPECT_LE(kernel->scratch_bytes(), max_scratch_bytes) << kernel->describe();
                    EXPECT_GT(kernel->units(), 0) << kernel->describe();
                }
            }
        }
    }
}

}  // namespace
}  // namespace pooltune::internal
