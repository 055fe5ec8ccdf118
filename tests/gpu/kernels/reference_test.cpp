// Tuned GPU kernels, as they ship, through the runtime and against the reference.
// POOLTUNE_FIRST_SEED and POOLTUNE_SEEDS widen the random run.
#include <gtest/gtest.h>

#include <set>

#include "measure/gpu/verify.h"
#include "problem/text.h"
#include "schedules/rules.h"
#include "tests/gpu/devices.h"
#include "tests/gpu/kernels/ptx.h"
#include "tests/support/random_request.h"
#include "tests/tuned/built_kernel.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

void check(const Request &request, const KernelSpec &spec, const Schedule &schedule) {
    SCOPED_TRACE(concat(signature(spec.view), " ", name(spec.pass), " ", name(spec.target), " ", to_string(schedule),
                        "\n", describe_request(request)));
    const BuiltKernel kernel(request, spec, schedule);
    EXPECT_EQ(verify(*open_test_gpu(spec.target), kernel.context(1), request, spec.pass, true), "");
    if (spec.target != Target::Cuda) return;
    const std::string ptx = kernel.gpu_launch(1).code;
    EXPECT_EQ(forbidden_instruction(ptx), "");
    if (!has_ptxas()) GTEST_SKIP() << "the results are right, but there is no ptxas in PATH to assemble the kernel";
    EXPECT_EQ(assembly_trouble(ptx), "");
}

struct Case {
    const char *title;
    Request request;
    Pass pass;
    Settings settings;
    std::vector<Target> targets{Target::Cuda, Target::OpenCl};
};

Settings on_gpu(const char *algorithm, const char *lanes, int width, int threads, Settings knobs = {}) {
    knobs.insert(knobs.end(), {{"vector_width", concat(width)}, {"block_threads", concat(threads)}});
    return schedule(algorithm, lanes, knobs);
}

std::vector<Case> sliding_cases() {
    constexpr Pass forward = Pass::Forward, training = Pass::ForwardTraining, backward = Pass::Backward;
    return {
        {"WideRowsWithAHalo", sliding(Op::Max, first, {1, 3, 13, 24}, {3}, 2, 1), forward,
         on_gpu("separable", "rows", 4, 64, {{"tile_width", "4"}, {"tile_height", "2"}})},
        {"TailsOnEveryAxis", sliding(Op::Max, first, {1, 2, 5, 7, 11}, {3}, 1, 1), training,
         on_gpu("separable", "rows", 1, 96, {{"tile_width", "2"}, {"tile_height", "3"}, {"tile_depth", "2"}})},
        {"DilatedChannels", sliding(Op::Avg, last, {2, 8, 7, 9}, {3}, 2, 1, {2, 1}), backward,
         on_gpu("separable", "channels", 4, 64, {{"tile_width", "1"}, {"tile_height", "2"}})},
        {"GatherWideRows", sliding(Op::Max, first, {1, 3, 9, 24}, {3}, 2, 1), backward,
         on_gpu("separable", "rows", 4, 128, {{"tile_width", "4"}, {"tile_height", "2"}})},
        {"GatherPhasesApart", sliding(Op::Max, first, {1, 3, 9, 13}, {3}, 2, 1), backward,
         on_gpu("separable", "rows", 1, 64, {{"tile_width", "1"}, {"tile_height", "2"}, {"phases", "apart"}})},
        {"SpreadPhasesApart", sliding(Op::Avg, last, {1, 2, 9, 17}, {3}, 3, 2, {1, 2}), backward,
         on_gpu("separable", "channels", 2, 64, {{"tile_width", "1"}, {"tile_height", "2"}, {"phases", "apart"}})},
        {"GatherInALoop", sliding(Op::Max, last, {1, 2, 6, 7}, {17}, 1, 8), backward,
         on_gpu("separable", "channels", 2, 32, {{"tile_width", "2"}, {"tile_height", "1"}})},
        {"StagedGroupsOfPlanes", sliding(Op::Max, first, {1, 5, 9, 12}, {5}, 1, 2), forward,
         on_gpu("staged", "rows", 4, 64, {{"group", "4"}, {"unroll", "4"}, {"compare", "keys"}})},
        {"StagedRaggedBlocks", sliding(Op::Avg, first, {1, 2, 19, 21}, {5}, 2, 2), backward,
         on_gpu("staged", "rows", 1, 64, {{"tile_width", "4"}, {"tile_height", "4"}, {"unroll", "2"}})},
        {"StagedTwoBytePositions", sliding(Op::Max, last, {1, 6, 6, 7}, {17}, 1, 8), training,
         on_gpu("staged", "channels", 2, 64, {{"tile_width", "4"}, {"channel_block", "4"}, {"unroll", "2"}})},
    };
}

std::vector<Case> global_cases() {
    constexpr Pass forward = Pass::Forward, training = Pass::ForwardTraining, backward = Pass::Backward;
    const std::vector cuda{Target::Cuda};
    return {
        {"PartsOfAWarp", global(Op::Avg, first, {1, 21, 7, 7}), forward,
         on_gpu("reduce", "rows", 1, 64, {{"team", "8"}, {"unroll", "4"}, {"exchange", "warp"}}), cuda},
        {"WarpsThenShared", global(Op::Max, first, {1, 3, 20, 20}), training,
         on_gpu("reduce", "rows", 4, 128, {{"team", "64"}, {"unroll", "2"}, {"exchange", "warp"}}), cuda},
        {"ColumnsInAWarp", global(Op::Avg, last, {2, 12, 9, 5}), forward,
         on_gpu("reduce", "channels", 4, 64, {{"team", "16"}, {"exchange", "warp"}}), cuda},
        {"WholeBlocks", global(Op::Max, first, {1, 3, 30, 30}), training,
         on_gpu("reduce", "rows", 2, 256, {{"team", "256"}})},
        {"TeamsOfColumns", global(Op::Max, last, {2, 12, 9, 5}), forward,
         on_gpu("reduce", "channels", 4, 64, {{"team", "32"}, {"unroll", "2"}})},
        {"LongSum", global(Op::Avg, last, {1, 2, 70, 41}), forward,
         on_gpu("reduce", "channels", 2, 32, {{"team", "1"}})},
        {"BroadcastAlongRows", global(Op::Max, first, {1, 5, 18, 18}), backward,
         on_gpu("broadcast", "rows", 4, 64, {{"unroll", "4"}})},
        {"BroadcastToChannels", global(Op::Avg, last, {2, 12, 5, 3}), backward, on_gpu("broadcast", "channels", 4, 64)},
    };
}

Request typed(DataType dtype, Request request) {
    request.dtype = dtype;
    return request;
}

Request tied(Ties ties, Request request) {
    request.ties = ties;
    return request;
}

std::vector<Case> other_types_and_gradients() {
    constexpr Pass forward = Pass::Forward, training = Pass::ForwardTraining, from_xy = Pass::BackwardFromXY;
    const std::vector cuda{Target::Cuda};
    const Settings two_by_one{{"tile_width", "2"}, {"tile_height", "1"}};
    Request powers = typed(DataType::F64, sliding(Op::Lp, first, {1, 2, 5, 8}, {3}, 2, 1));
    powers.p = 3.5;
    Request ones = sliding(Op::Lp, first, {1, 2, 20}, {1}, 2, 0);  // No sum turns a -0 into 0.
    ones.p = 1;
    return {
        {"SixteenBytes", typed(DataType::U8, sliding(Op::Avg, last, {1, 16, 5, 4}, {3}, 1, 1)), forward,
         on_gpu("separable", "channels", 16, 64, {{"tile_width", "1"}, {"tile_height", "1"}})},
        {"ComparesSignedBytes", typed(DataType::I8, sliding(Op::Max, last, {1, 16, 10}, {2}, 2, 0)), training,
         on_gpu("separable", "channels", 8, 64, {{"tile_width", "2"}}), cuda},
        {"StagedHalves", typed(DataType::F16, sliding(Op::Max, first, {1, 2, 7, 16}, {5}, 1, 2)), training,
         on_gpu("staged", "rows", 8, 64, {{"unroll", "2"}})},
        {"FirstWinnerFromXY", typed(DataType::BF16, sliding(Op::Max, first, {1, 3, 7, 12}, {3}, 2, 1)), from_xy,
         on_gpu("separable", "rows", 4, 64, two_by_one), cuda},
        {"SplitTiesFromXY", tied(Ties::Split, sliding(Op::Max, last, {1, 2, 7, 9}, {3}, 2, 1)), from_xy,
         on_gpu("separable", "channels", 2, 64, two_by_one)},
        {"LpGradientInF64", powers, Pass::Backward, on_gpu("separable", "rows", 2, 64, two_by_one), cuda},
        {"LpCellInNoWindow", sliding(Op::Lp, first, {1, 2, 9, 13}, {2}, 2, 0), Pass::Backward,
         on_gpu("separable", "rows", 1, 64, two_by_one), cuda},
        {"LpOfOneTap", ones, forward, on_gpu("separable", "rows", 1, 64, {{"tile_width", "1"}}), cuda},
        {"DoublesInAWarp", typed(DataType::F64, global(Op::Max, first, {1, 3, 10, 10})), training,
         on_gpu("reduce", "rows", 2, 64, {{"team", "16"}, {"exchange", "warp"}}), cuda},
        {"TeamsCountTies", tied(Ties::Split, global(Op::Max, first, {1, 5, 10, 10})), from_xy,
         on_gpu("reduce", "rows", 4, 64, {{"team", "8"}, {"unroll", "2"}, {"exchange", "warp"}}), cuda},
        {"TeamsFindTheFirst", typed(DataType::F16, global(Op::Max, last, {2, 16, 21})), from_xy,
         on_gpu("reduce", "channels", 8, 64, {{"team", "4"}})},
        {"AllTiesInOnePass", tied(Ties::All, global(Op::Max, first, {1, 5, 36})), from_xy,
         on_gpu("broadcast", "rows", 4, 64, {{"unroll", "2"}}), cuda},
    };
}

// One for each target.
std::vector<Case> cases() {
    std::vector<Case> all;
    for (const std::vector<Case> &kind : {sliding_cases(), global_cases(), other_types_and_gradients()}) {
        for (const Case &chosen : kind) {
            for (const Target target : chosen.targets)
                all.push_back({chosen.title, chosen.request, chosen.pass, chosen.settings, {target}});
        }
    }
    return all;
}

KernelSpec spec_of(const Case &chosen) {
    return {make_view(resolve(chosen.request), chosen.pass), chosen.pass, chosen.targets[0]};
}

class DirectedOnGpu : public testing::TestWithParam<size_t> {};

TEST_P(DirectedOnGpu, MatchesTheReference) {
    const Case chosen = cases()[GetParam()];
    check(chosen.request, spec_of(chosen), from_settings(spec_of(chosen), chosen.settings));
}

INSTANTIATE_TEST_SUITE_P(Cases, DirectedOnGpu, testing::Range<size_t>(0, cases().size()), [](const auto &info) {
    const Case chosen = cases()[info.param];
    return concat(chosen.title, "_", name(chosen.targets[0]));
});

TEST(DirectedGpuCases, CoverEveryFamilyThatIsSearched) {
    const auto family = [](Target target, const Schedule &s) {
        return concat(name(target), " ", name(s.algorithm), " ", name(s.lanes), " ", name(s.exchange), " ",
                      name(s.phases));
    };
    std::set<std::string> covered, searched;
    for (const Case &chosen : cases()) {
        const KernelSpec spec = spec_of(chosen);
        covered.insert(family(spec.target, from_settings(spec, chosen.settings)));
        const Space space(spec);
        for (const Schedule &schedule : space.all()) {
            if (schedule.algorithm != Algorithm::General) searched.insert(family(spec.target, schedule));
        }
    }
    EXPECT_EQ(covered, searched);
}

void check_whole_batch(const Request &request, Pass pass, Target target, const Pins &pins) {
    const KernelSpec spec{make_view(resolve(request)), pass, target};
    const BuiltKernel kernel(request, spec, Space(spec, pins).default_schedule());
    const auto gpu = open_test_gpu(target);
    const pooltune::Context context = kernel.context(1);
    EXPECT_NO_THROW(plan_pass(context, request, pass, true, target));
    EXPECT_EQ(verify_whole_batch(*gpu, context, request, pass), "");
}

TEST(TunedOnGpu, RunsMoreBlocksThanAGridHasRows) {
    check_whole_batch(global(Op::Max, first, {65537, 1, 32}), Pass::Forward, Target::Cuda,
                      {{"block_threads", {"32"}}, {"team", {"32"}}, {"vector_width", {"1"}}});
}

TEST(TunedOnGpu, RunsTensorsThatOneLaunchCannotIndex) {
    if (from_environment("POOLTUNE_SLOW_TESTS", 0) == 0)
        GTEST_SKIP() << "needs 6 GB of memory; set POOLTUNE_SLOW_TESTS=1 to run it";
    for (const Pass pass : {Pass::ForwardTraining, Pass::Backward})
        check_whole_batch(sliding(Op::Max, first, {1, 4099, 512, 512}, {3}, 2, 1), pass, Target::OpenCl,
                          {{"algorithm", {"separable"}}});
}

// Pins may give values that the search would not try.
Schedule with_odd_values(const KernelSpec &spec, Schedule schedule, std::mt19937 &random) {
    for (const auto &[knob, step] : {std::pair(&Schedule::tile_width, 1),
                                     {&Schedule::tile_height, 1},
                                     {&Schedule::tile_depth, 1},
                                     {&Schedule::channel_block, 2},
                                     {&Schedule::group, 1},
                                     {&Schedule::unroll, 1},
                                     {&Schedule::block_threads, 32}}) {
        Schedule changed = schedule;
        changed.*knob = step * static_cast<int>(random() % 13);
        if (random() % 4 == 0 && !broken_rule(spec, changed)) schedule = changed;
    }
    return schedule;
}

class RandomOnGpu : public testing::TestWithParam<int> {};

TEST_P(RandomOnGpu, MatchesTheReference) {
    std::mt19937 random(GetParam());
    // PoCL takes longer to build a kernel than the stand-in does to run it.
    const Target target = GetParam() % 3 == 0 ? Target::OpenCl : Target::Cuda;
    Request request;
    KernelSpec spec;
    Schedule schedule;
    while (schedule.algorithm == Algorithm::General) {
        request = random_request(random(), {.elements = 3000,
                                            .channels = random() % 2 == 0 ? 36 : 4,
                                            .ops = pooling_ops,
                                            .dtypes = all_dtypes,
                                            .ties = all_ties});
        const std::vector<Pass> passes = resolve(request).kernel_passes();
        const Pass pass = passes[random() % passes.size()];
        spec = {make_view(resolve(request), pass), pass, target};
        // Every other case allows the widest vectors, which few extents do.
        const int64_t contiguous = spec.view.inner > 1 ? spec.view.inner : spec.view.windows[0].length;
        if (GetParam() % 2 == 0 && contiguous % 4 != 0) continue;
        schedule = random_schedule(Space(spec), random);
    }
    check(request, spec, with_odd_values(spec, schedule, random));
}

const int first_seed = from_environment("POOLTUNE_FIRST_SEED", 0);
INSTANTIATE_TEST_SUITE_P(Seeds, RandomOnGpu,
                         testing::Range(first_seed, first_seed + from_environment("POOLTUNE_SEEDS", 30)));

}  // namespace
}  // namespace pooltune::internal
