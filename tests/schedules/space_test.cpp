#include "schedules/space.h"

#include <gmock/gmock.h>

#include <cmath>

#include "schedules/compile_time.h"
#include "schedules/gpu/footprint.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

KernelSpec stem(Layout layout, Pass pass, Target target = Target::X86_64_V4) {
    const Request request{
        .layout = layout, .shape = {32, 64, 112, 112}, .kernel = {3}, .stride = {2}, .pad_begin = {1}, .pad_end = {1}};
    return {make_view(resolve(request)), pass, target};
}

TEST(Space, EverySchedulePrintsAndReadsBack) {
    for (uint64_t seed = 0; seed < 90; seed++) {
        const Request request =
            random_request(seed, {.ops = all_ops, .dtypes = all_dtypes, .ties = all_ties, .adaptive = true});
        const Problem problem = resolve(request);
        const Pass pass = problem.kernel_passes()[seed % problem.kernel_passes().size()];
        const KernelSpec spec{make_view(problem, pass), pass,
                              seed < 60 ? all_targets[seed / 3 % 3] : gpu_targets[seed % 2]};
        const Space space(spec);
        for (size_t i = 0; i < space.all().size(); i += 7) {
            EXPECT_EQ(from_settings(spec, settings(space.all()[i])), space.all()[i]) << describe_request(request);
        }
    }
}

TEST(Space, DefaultsAlongRowsPrefetchOnlyWhatMayNotStayInTheCache) {
    const auto chosen = [](std::vector<int64_t> shape, Pass pass) {
        const Request request{
            .shape = std::move(shape), .kernel = {3}, .stride = {1}, .pad_begin = {1}, .pad_end = {1}};
        return Space({make_view(resolve(request)), pass, Target::X86_64_V3}).default_schedule();
    };
    EXPECT_EQ(chosen({2, 288, 35, 35}, Pass::Forward).prefetch, 0);
    EXPECT_EQ(chosen({8, 288, 35, 35}, Pass::Forward).prefetch, 4096);
    EXPECT_EQ(chosen({1, 192, 8, 28, 28}, Pass::Backward).algorithm, Algorithm::Scatter);
}

// A search would never start one that seems to take longer than its budget.
TEST(Space, WideAndAdaptiveWindowsAreKnownToCompileQuickly) {
    const Request wide{.shape = {1, 8, 4000}, .kernel = {257}, .stride = {1}};
    Request adaptive{.op = Op::Avg, .layout = Layout::ChannelsLast, .shape = {1, 32, 60, 60}};
    adaptive.output_size = {7, 7};
    Request gathered = adaptive;
    gathered.op = Op::Max;
    for (const auto &[request, pass] :
         {std::pair(wide, Pass::Forward), {adaptive, Pass::Backward}, {gathered, Pass::Backward}}) {
        const Space space({make_view(resolve(request)), pass, Target::X86_64_V3});
        EXPECT_LT(estimated_compile_seconds(space.spec(), space.default_schedule()), 0.6) << describe_request(request);
        for (const Schedule &schedule : space.all()) {
            EXPECT_LT(estimated_compile_seconds(space.spec(), schedule), 8) << to_string(schedule);
        }
    }
}

TEST(Space, PinsNarrowEveryLayoutAndPass) {
    for (const Layout layout : {Layout::ChannelsFirst, Layout::ChannelsLast}) {
        for (const Pass pass : all_passes) {
            const Space space(stem(layout, pass, Target::X86_64_V3),
                              {{"vector_width", {"8", "16"}}, {"algorithm", {"separable"}}});
            for (const Schedule &schedule : space.all()) {
                EXPECT_EQ(schedule.algorithm, Algorithm::Separable);
                EXPECT_GE(schedule.vector_width, 8);
            }
        }
    }
}

TEST(Space, APinMayNameAValueThatTheSearchWouldNotTry) {
    EXPECT_EQ(Space(stem(Layout::ChannelsLast, Pass::Forward), {{"tile_height", {"5"}}}).default_schedule().tile_height,
              5);
}

TEST(Space, AnImpossiblePinNamesTheKnobTheValueAndTheRule) {
    const auto pinned = [](const Pins &pins) {
        return [pins] { Space(stem(Layout::ChannelsFirst, Pass::Forward), pins); };
    };
    const auto says = [](const char *a, const char *b) {
        return ThrowsMessage<InvalidKnob>(AllOf(HasSubstr(a), HasSubstr(b)));
    };
    EXPECT_THAT(pinned({{"algorithm", {"scatter"}}}),
                says("algorithm is pinned to scatter", "backward pass of sliding max"));
    EXPECT_THAT(pinned({{"lanes", {"channels"}}}), says("lanes is pinned to channels", "stored last"));
    EXPECT_THAT(pinned({{"vector_width", {"7"}}}), says("vector_width is '7'", "4, 8 or 16"));
    EXPECT_THAT(pinned({{"tile_height", {"-1"}}}), says("tile_height is '-1'", "all or a whole number"));
    EXPECT_THAT(pinned({{"unroll", {"3"}}}),
                says("unroll is pinned to 3", "no algorithm for this kernel has that knob"));
    EXPECT_THAT(pinned({{"tiles", {"1"}}}), says("'tiles' is not a knob", "tile_width"));
}

TEST(Space, AWindowTooLargeToUnrollTakesTheGeneralKernel) {
    const Request request{.shape = {1, 1, 400, 400}, .kernel = {317}, .stride = {1}};
    EXPECT_EQ(Space({make_view(resolve(request)), Pass::Forward, Target::X86_64_V4}).default_schedule(), Schedule{});
}

TEST(GpuSpace, DefaultsCoalesce) {
    const auto chosen = [](const Request &request, Pass pass) {
        return Space({make_view(resolve(request)), pass, Target::Cuda}).default_schedule();
    };
    EXPECT_EQ(chosen({.shape = {256, 192, 27, 27}, .kernel = {3}, .stride = {2}}, Pass::Backward).phases,
              Phases::Apart);
    EXPECT_GE(chosen({.shape = {256, 2048, 7, 7}, .global = true}, Pass::Forward).team, 8);
    EXPECT_GE(chosen({.shape = {4, 32, 512, 512}, .global = true}, Pass::Forward).team, 512);
}

TEST(GpuSpace, RefusesWhatItsTargetLacks) {
    const auto refuses = [](Target target, const Settings &settings, const char *rule) {
        const Request request{.shape = {8, 64, 32, 32}, .global = true};
        Settings all{{"algorithm", "reduce"}, {"lanes", "rows"}, {"block_threads", "64"}, {"team", "8"}};
        all.insert(all.end(), settings.begin(), settings.end());
        const KernelSpec spec{make_view(resolve(request)), Pass::Forward, target};
        EXPECT_THAT([&] { from_settings(spec, all); }, ThrowsMessage<InvalidKnob>(HasSubstr(rule)));
    };
    refuses(Target::OpenCl, {{"exchange", "warp"}}, "only CUDA");
    refuses(Target::Cuda, {{"vector_width", "8"}}, "to 16 bytes");
    refuses(Target::Cuda, {{"block_threads", "2048"}}, "up to 1024");
    refuses(Target::Cuda, {{"team", "128"}}, "at most block_threads");
    refuses(Target::Cuda, {{"prefetch", "64"}}, "does not use on a GPU");
    refuses(Target::X86_64_V3, {}, "is for GPUs");
}

TEST(GpuSpace, RefusesATileThatOverflowsSharedMemory) {
    const Request request{.dtype = DataType::F16,
                          .layout = Layout::ChannelsLast,
                          .shape = {200, 512, 28, 28},
                          .kernel = {3},
                          .stride = {2}};
    const KernelSpec spec{make_view(resolve(request)), Pass::Forward, Target::Cuda};
    const Settings whole_images{
        {"algorithm", "staged"}, {"lanes", "channels"}, {"vector_width", "1"}, {"block_threads", "256"}};
    EXPECT_THAT([&] { from_settings(spec, whole_images); }, ThrowsMessage<InvalidKnob>(HasSubstr("shared memory")));
}

TEST(GpuFootprint, CountsLinesSectorsAndBanks) {
    const auto apart = [](int64_t pitch) {
        const gpu::Footprint touched = gpu::footprint({{{{1 << 20, pitch}}}}, 4);
        return std::array{std::lround(touched.lines), std::lround(touched.sectors), std::lround(touched.bank_rounds)};
    };
    EXPECT_THAT(apart(0), testing::ElementsAre(1, 1, 1));
    EXPECT_THAT(apart(1), testing::ElementsAre(1, 4, 1));
    EXPECT_THAT(apart(2), testing::ElementsAre(2, 8, 2));
    EXPECT_THAT(apart(32), testing::ElementsAre(32, 32, 32));
    EXPECT_THAT(apart(33), testing::ElementsAre(32, 32, 1));
}

TEST(Settings, AMissingKnobTakesItsDefault) {
    const Settings stored{{"algorithm", "separable"}, {"lanes", "rows"}, {"tile_height", "1"}};
    const Schedule expected{
        .algorithm = Algorithm::Separable, .lanes = Lanes::Rows, .vector_width = 16, .tile_height = 1};
    EXPECT_EQ(from_settings(stem(Layout::ChannelsFirst, Pass::Forward), stored), expected);
}

TEST(Settings, AnIllegalScheduleIsRefused) {
    const auto read = [] {
        from_settings(stem(Layout::ChannelsFirst, Pass::Forward), {{"algorithm", "separable"}, {"lanes", "planes"}});
    };
    EXPECT_THAT(read, ThrowsMessage<InvalidKnob>(HasSubstr("too much code")));
}

}  // namespace
}  // namespace pooltune::internal
