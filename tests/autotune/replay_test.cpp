// The search on real timings, which scripts/bench-search recorded on a Zen 3.
#include "bench/search/replay.h"

#include "tests/autotune/support.h"

namespace pooltune::internal {
namespace {

const fs::path recordings = POOLTUNE_FIXTURES "/recordings";

TEST(Replay, ComesNearTheBestOfAWholeSpaceWithinTheBudget) {
    constexpr int runs = 4;
    std::vector<double> gaps;
    for (const KernelTask &task : kernel_tasks(read_config(recordings / "config.yaml"))) {
        SCOPED_TRACE(task.label());
        const Recording recording = read_recording(recordings, task).value();
        const Space space = task.space();
        for (int seed = 0; seed < runs; seed++) {
            const Replay found = replay(space, recording, {.budget = 5, .batch = 2, .most_trials = 30}, seed);
            gaps.push_back(found.gap);
            EXPECT_LE(found.trials, 30);
            EXPECT_LE(found.seconds, 5.5);
        }
    }
    EXPECT_GE(std::ranges::count_if(gaps, [](double gap) { return gap <= 1.05; }),
              0.9 * static_cast<double>(gaps.size()))
        << testing::PrintToString(gaps);
}

// Its candidates take from 0.2 to 6 s each to compile.
TEST(Replay, StartsNoCompileThatWouldOverrunTheBudget) {
    const KernelTask task = kernel_tasks(read_config(recordings / "slow_compiles.yaml")).at(0);
    const Recording recording = read_recording(recordings, task).value();
    for (int seed = 0; seed < 4; seed++) {
        const Replay found = replay(task.space(), recording, {.budget = 5, .batch = 2}, seed);
        EXPECT_LE(found.seconds, 5);
        EXPECT_GE(found.trials, 6);
    }
}

TEST(Replay, AShortlistCoversEachPromisingAlgorithm) {
    const Space space = kernel_tasks(read_config(recordings / "slow_compiles.yaml")).at(0).space();
    std::set<Algorithm> algorithms;
    for (const Schedule &schedule : shortlist(space, 8)) algorithms.insert(schedule.algorithm);
    EXPECT_THAT(algorithms, testing::ElementsAre(Algorithm::Separable, Algorithm::Staged));
}

// Here each value that the default has costs 15%.
TEST(Replay, LearnsWhatTheEstimateGetsWrong) {
    const KernelTask task = kernel_tasks(read_config(recordings / "config.yaml")).back();
    const Space space = task.space();
    Recording recording = read_recording(recordings, task).value();
    const Schedule &usual = space.default_schedule();
    for (const Schedule &s : space.all()) {
        const int kept = (s.prefetch == usual.prefetch) + (s.tile_height == usual.tile_height) +
                         (s.tile_width == usual.tile_width) + (s.vector_width == usual.vector_width) +
                         (s.borders == usual.borders) + (s.channel_block == usual.channel_block);
        recording.entries[to_string(s)] = {s == Schedule{} ? 1e-3 : 1e-4 * std::pow(1.15, kept), 0.1};
    }
    const Replay found = replay(space, recording, {.budget = 5, .batch = 2, .most_trials = 20}, 1);
    EXPECT_GT(found.default_gap, 1.5);
    EXPECT_EQ(found.gap, 1);
}

}  // namespace
}  // namespace pooltune::internal
