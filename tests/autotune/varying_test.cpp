// Workloads with `any`, from the config to the built kernels.
#include "autotune/kernel_task.h"
#include "tests/autotune/command_runner.h"

namespace pooltune::internal {
namespace {

std::string any_config(const std::string &keys) {
    return "threads: 1\nbudget: 0s\nworkloads:\n  - {name: v, op: max, kernel: 3, stride: 2, " + keys + "}\n";
}

const std::string any_shape = "shape: [1, 16, any, any], ";

TEST(VaryingConfig, NamesEachMistake) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {any_shape, "any needs `examples`"},
        {any_shape + "examples: []", "at least one value"},
        {any_shape + "examples: [9, 9]", "example [9] must have 2 lengths"},
        {any_shape + "examples: [[9, 0]]", "of at least 1"},
        {any_shape + "examples: [[9, any]]", "whole number"},
        {any_shape + "examples: [[9, 9], [9, 2]]", "at size [9, 2], no window fits"},
        {"shape: [1, 4, any], examples: [3, 4, 5, 6, 7, 8, 9, 10, 11]", "at most 8"},
        {"shape: [1, 4, 9], examples: [9]", "no length in shape is any"},
        {"shape: [1, 4, -1, any], examples: [[9, 9]]", "cannot be negative"},
        {"shape: [any, 4, 9], examples: [2]", "N cannot be any"},
        {"shape: [1, any, 9], examples: [2]", "C cannot be any"},
        {any_shape + "examples: [[9, 9]], search: {tile_height: all}", "must be cut into tiles"},
        {any_shape + "examples: [[9, 9], [99, 99]], search: {tile_height: 5}", "larger than the smallest example"},
    };
    for (const auto &[keys, rule] : cases) {
        EXPECT_THAT(refusal([&, &keys = keys] { kernel_tasks(config_from(any_config(keys))); }),
                    AllOf(testing::StartsWith("m.yaml:4: "), HasSubstr(rule)));
    }
    // The example has no overhang, but the next size has.
    EXPECT_THAT(refusal([] {
                    config_from(
                        "workloads: [{name: v, op: avg, shape: [1, 1, any], examples: [8], kernel: 2, "
                        "stride: 2, ceil_mode: true}]");
                }),
                HasSubstr("at size [9], divisor is missing"));
}

TEST(VaryingConfig, GlobalPoolingAndGpusHaveOnlyTheGeneralKernel) {
    const Config config = config_from(R"(
targets: [x86-64, cuda]
defaults: {op: max, shape: [1, 8, any], examples: [20]}
workloads:
  - {name: head, kernel: global}
  - {name: slide, kernel: 2, stride: 2}
  - {name: fixed, kernel: 2, stride: 2, shape: [1, 8, 20]}
)");
    std::vector<bool> only_general;
    for (const KernelTask &task : kernel_tasks(config)) only_general.push_back(task.space().all().size() == 1);
    EXPECT_THAT(only_general, ElementsAre(true, true, false, true, false, false));
}

TEST_F(CommandTest, TunesSizesThatVaryAndRunsOthers) {
    const std::string layer = any_shape + "padding: same, layout: channels_last, search: {algorithm: separable}, ";
    const std::string head = "  - {name: head, op: avg, shape: [1, 4, any, any], kernel: global, examples: ";
    write("any.yaml", any_config(layer + "examples: [[16, 16], [21, 30]]") + head + "[[5, 6]]}\n");
    write("others.yaml", any_config(layer + "examples: [[17, 40]]") + head + "[[1, 1]]}\n");
    EXPECT_THAT(ok({command, "check", "any.yaml"}).out,
                AllOf(HasSubstr("[1, 16, any, any]"), HasSubstr("[1, 16, 11, 15]")));

    ok({command, "pack", "any.yaml", "-o", "pack", "--candidates", "1"});
    ok({"pack/measure"});
    EXPECT_THAT(ok({command, "merge", "pack", "-o", "out"}).out, HasSubstr("2 tuned"));
    EXPECT_THAT(read("out/tuned.yaml"), HasSubstr("shape: [1, 16, any, any]\n    examples: [[16, 16], [21, 30]]\n"));
    EXPECT_THAT(ok({command, "tune", "any.yaml", "-o", "out"}).out, HasSubstr("2 unchanged"));
    ok({command, "build", "out/tuned.yaml", "-o", "again"});
    EXPECT_TRUE(read("out/kernels.so") == read("again/kernels.so"));

    EXPECT_THAT(ok({command, "bench", "others.yaml", "--kernels", "out/kernels.so"}).out,
                AllOf(testing::ContainsRegex("v@17x40 +channels_last +forward +tuned"),
                      testing::ContainsRegex("head@1x1 +channels_first +forward +tuned")));
    EXPECT_THAT(ok({command, "tune", "others.yaml", "-o", "out"}).out, HasSubstr("2 tuned"));
}

}  // namespace
}  // namespace pooltune::internal
