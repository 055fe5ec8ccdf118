#include <gmock/gmock.h>

#include "problem/json.h"
#include "problem/problem.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

using testing::ElementsAre;

Window only_axis(const Request &request) {
    return resolve(request).windows[0];
}

TEST(Arithmetic, RoundsTheSameWayOnBothSidesOfZero) {
    EXPECT_EQ(floor_div(-7, 2), -4);
    EXPECT_EQ(floor_div(7, 2), 3);
    EXPECT_EQ(ceil_div(-7, 2), -3);
    EXPECT_EQ(ceil_div(7, 2), 4);
    EXPECT_EQ(floor_mod(-7, 3), 2);
    EXPECT_EQ(round_up(17, 16), 32);
}

TEST(Geometry, ListsRunOutermostFirstAndWindowsInnermostFirst) {
    const Problem problem = resolve({.shape = {2, 3, 10, 20, 30},
                                     .kernel = {2, 3, 4},
                                     .stride = {1, 2, 3},
                                     .dilation = {3, 2, 1},
                                     .pad_begin = {0, 1, 2},
                                     .pad_end = {1, 0, 3}});
    EXPECT_THAT(problem.input_shape(), ElementsAre(2, 3, 10, 20, 30));
    EXPECT_THAT(problem.output_shape(), ElementsAre(2, 3, 8, 9, 11));
    EXPECT_EQ(problem.windows[0], (Window{30, 11, 4, 3, 1, 2, 3}));
    EXPECT_EQ(problem.windows[2], (Window{10, 8, 2, 1, 3, 0, 1}));
}

TEST(Geometry, SamePutsTheOddCellLastAndSameLowerFirst) {
    Request request{.shape = {1, 1, 8}, .kernel = {3}, .stride = {2}, .padding = Padding::Same};
    EXPECT_EQ(only_axis(request), (Window{8, 4, 3, 2, 1, 0, 1}));
    request.padding = Padding::SameLower;
    EXPECT_EQ(only_axis(request), (Window{8, 4, 3, 2, 1, 1, 0}));
    request.stride = {4};
    EXPECT_EQ(only_axis(request), (Window{8, 2, 3, 4, 1, 0, 0}));
}

TEST(Geometry, CeilModeLetsAWindowOverhangAShortInput) {
    const Window w = only_axis({.shape = {1, 1, 2}, .kernel = {3}, .stride = {2}, .ceil_mode = true});
    EXPECT_EQ(w.outputs, 1);
    EXPECT_EQ(w.overflow(), 1);
}

TEST(Geometry, GlobalKeepsEveryAxis) {
    EXPECT_THAT(resolve({.shape = {2, 3, 4, 5, 6}, .global = true}).output_shape(), ElementsAre(2, 3, 1, 1, 1));
}

TEST(Geometry, PositionsWidenWithTheWindow) {
    const auto saved_bytes = [](int64_t taps) {
        return resolve({.shape = {1, 1, taps}, .global = true}).saved_bytes();
    };
    EXPECT_EQ(saved_bytes(256), 1);
    EXPECT_EQ(saved_bytes(257), 2);
    EXPECT_EQ(saved_bytes(65536), 2);
    EXPECT_EQ(saved_bytes(65537), 4);
    EXPECT_EQ(resolve({.op = Op::Avg, .shape = {1, 1, 9}, .global = true}).saved_bytes(), 0);
}

TEST(Geometry, CountsEachByteOnce) {
    const Problem problem = resolve({.shape = {1, 2, 4, 4}, .kernel = {3}, .stride = {1}});
    EXPECT_EQ(problem.bytes_moved(Pass::Forward), (32 + 8) * 4);
    EXPECT_EQ(problem.bytes_moved(Pass::Backward), (32 + 8) * 4 + 8);
}

// Slides the window cell by cell. Returns each window's taps inside the input, or nothing if it must be refused.
std::vector<int64_t> slide(const Window &w, bool ceil_mode) {
    std::vector<int64_t> counts;
    const int64_t end = w.length + w.pad_end;
    int64_t start = -w.pad_begin;
    for (; start + w.reach() <= end + (ceil_mode ? w.stride - 1 : 0); start += w.stride) {
        counts.push_back(0);
        for (int64_t cell = start; cell < start + w.reach(); cell += w.dilation) {
            if (cell >= 0 && cell < w.length) counts.back()++;
        }
    }
    if (ceil_mode && !counts.empty() && start - w.stride >= w.length) counts.pop_back();
    if (std::ranges::count(counts, 0) > 0) counts.clear();
    return counts;
}

std::vector<int64_t> resolved_counts(const Request &request) {
    std::vector<int64_t> counts;
    try {
        const Window w = only_axis(request);
        for (int64_t output = 0; output < w.outputs; output++) counts.push_back(w.valid_taps(output).size());
        EXPECT_FALSE(counts.empty());
    } catch (const InvalidProblem &) {
        return {};
    }
    return counts;
}

TEST(Geometry, AgreesWithSlidingTheWindowOnEverySmallAxis) {
    for (int64_t code = 0; code < int64_t{5} * 3 * 4 * 5 * 7 * 7 * 2; code++) {
        int64_t rest = code;
        const auto digit = [&](int64_t base) { return std::exchange(rest, rest / base) % base; };
        const Window w{1 + digit(5), 0, 1 + digit(3), 1 + digit(4), 1 + digit(5), digit(7), digit(7)};
        const Request request{.shape = {1, 1, w.length},
                              .kernel = {w.kernel},
                              .stride = {w.stride},
                              .dilation = {w.dilation},
                              .pad_begin = {w.pad_begin},
                              .pad_end = {w.pad_end},
                              .ceil_mode = digit(2) == 1};
        ASSERT_EQ(resolved_counts(request), slide(w, request.ceil_mode)) << describe_request(request);
    }
}

TEST(Json, RoundTripsRequests) {
    for (uint64_t seed = 0; seed < 50; seed++) {
        const Request request = random_request(seed);
        EXPECT_EQ(nlohmann::json::parse(nlohmann::json(request).dump()).get<Request>(), request) << seed;
    }
}

TEST(Json, ListsTheChoicesForAnUnknownName) {
    EXPECT_THAT([] { nlohmann::json("min").get<Op>(); },
                testing::ThrowsMessage<std::invalid_argument>("\"min\" is not one of max, avg, lp, unpool"));
}

}  // namespace
}  // namespace pooltune::internal
