// The keys of operators and types other than f32 max and avg, and what they take from the defaults.
#include "autotune/tuned_file.h"
#include "tests/autotune/support.h"

namespace pooltune::internal {
namespace {

const std::string mixed_workloads = R"(
defaults: {shape: [1, 4, 8, 8], kernel: 2, stride: 2, divisor: full, ties: all, p: 3, zero_point: 7,
           dtype: [f16, u8], passes: [forward, backward]}
workloads:
  - {name: a, op: max}
  - {name: b, op: avg, output_size: [3, 5]}
  - {name: c, op: lp}
  - {name: d, op: unpool, index_type: i32}
  - {name: e, op: unpool, output_size: 17, indices: tensor}
  - {name: f, op: avg, passes: backward_from_xy}
)";

std::vector<std::string> identities(const std::vector<KernelTask> &tasks) {
    std::vector<std::string> all;
    all.reserve(tasks.size());
    for (const KernelTask &task : tasks) all.push_back(concat(task.problem(), " ", name(task.spec.pass)));
    return all;
}

TEST(Workload, TakesFromTheDefaultsWhatItsOperatorAndTypeHave) {
    EXPECT_THAT(
        identities(kernel_tasks(config_from(mixed_workloads))),
        ElementsAre("max f16 8>4:k2s2 8>4:k2s2 inner=1 forward",
                    "max f16 8>4:k2s2 8>4:k2s2 inner=1 ties=all backward_from_xy",
                    "max u8 8>4:k2s2 8>4:k2s2 inner=1 forward",
                    "avg f16 8>3:adaptive 8>5:adaptive inner=1 divisor=valid forward",
                    "avg f16 8>3:adaptive 8>5:adaptive inner=1 divisor=valid backward",
                    "avg u8 8>3:adaptive 8>5:adaptive inner=1 divisor=valid zero_point=7 forward",
                    "lp f16 8>4:k2s2 8>4:k2s2 inner=1 p=3 forward", "lp f16 8>4:k2s2 8>4:k2s2 inner=1 p=3 backward",
                    "unpool f16 8>16 8>16 inner=1 indices=plane:i32 forward",
                    "unpool f16 8>16 8>16 inner=1 indices=plane:i32 backward",
                    "unpool f16 8>17 8>17 inner=1 indices=tensor:i64 forward",
                    "unpool f16 8>17 8>17 inner=1 indices=tensor:i64 backward",
                    "avg f16 8>4:k2s2 8>4:k2s2 inner=1 divisor=4 backward"));
}

TEST(Workload, EveryKeyComesBackFromTunedYaml) {
    std::vector<ChosenKernel> kernels;
    for (const KernelTask &task : kernel_tasks(config_from(mixed_workloads))) {
        kernels.insert(kernels.end(), {task, task.space().default_schedule()});
    }
    const std::vector<ChosenKernel> again =
        read_tuned(parse_yaml(tuned_text(kernels), "tuned.yaml"), IllegalSchedule::Skip);
    ASSERT_EQ(again.size(), kernels.size());
    for (size_t i = 0; i < again.size(); i++) {
        EXPECT_EQ(again[i].task.workload.request, kernels[i].task.workload.request) << kernels[i].task.label();
        EXPECT_EQ(again[i].task.identity(), kernels[i].task.identity());
    }
}

TEST(Workload, WhatItListsItselfMustBePossible) {
    const auto mistake = [](const std::string &keys, const std::string &defaults = "") {
        return refusal([&] {
            config_from(concat("defaults: {", defaults,
                               "}\nworkloads:\n  - {name: w, shape: [1, 1, 4], kernel: global, ", keys, "}"));
        });
    };
    EXPECT_EQ(mistake("op: max, dtype: i8, passes: [forward, backward]"),
              "m.yaml:3: w: passes has backward, but integers have no gradient");
    EXPECT_THAT(mistake("op: max, dtype: i8", "passes: backward"), HasSubstr(":1: w: passes has backward"));
    EXPECT_THAT(mistake("op: max, ties: split, passes: backward"), HasSubstr("other ties need backward_from_xy"));
    EXPECT_THAT(mistake("op: lp, dtype: [f32, i8]"), HasSubstr("op lp takes only floats"));
    EXPECT_THAT(mistake("op: lp", "dtype: i8"), HasSubstr(":1: w: dtype is i8"));
    EXPECT_THAT(mistake("op: lp, p: two"), HasSubstr("p is two, but it must be a number"));
    EXPECT_THAT(mistake("op: avg, zero_point: 3"), HasSubstr("only i8 and u8 have one"));
    EXPECT_THAT(mistake("op: avg, output_size: 2"), HasSubstr("but the window is global"));
}

}  // namespace
}  // namespace pooltune::internal
