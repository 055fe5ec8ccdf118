#include "autotune/kernel_task.h"
#include "autotune/table.h"
#include "tests/autotune/support.h"

namespace pooltune::internal {
namespace {

const std::string plain_config = R"(workloads:
  - name: stem
    op: max
    shape: [1, 8, 10, 10]
    kernel: 3
    stride: 2
    padding: 1
    ceil_mode: true
)";

// plain_config with one piece of text replaced.
std::string edited(const std::string &from, const std::string &to) {
    std::string text = plain_config;
    return text.replace(text.find(from), from.size(), to);
}

std::string config_mistake(const std::string &text) {
    return refusal([&] { kernel_tasks(config_from(text)); });
}

TEST(Config, HasSafeDefaults) {
    const Config config = config_from(plain_config);
    EXPECT_THAT(config.targets, ElementsAre(host_target()));
    EXPECT_EQ(config.threads, 0);
    EXPECT_EQ(config.budget_seconds, 5);
    EXPECT_FALSE(config.cold_cache);
    ASSERT_EQ(config.workloads.size(), 1);
    EXPECT_EQ(config.workloads[0].request.layout, Layout::ChannelsFirst);
    EXPECT_THAT(config.workloads[0].passes, ElementsAre(Pass::Forward));
    EXPECT_THAT(config.workloads[0].problem.output_shape(), ElementsAre(1, 8, 6, 6));
}

TEST(Config, ReadsEveryKey) {
    const Config config = config_from(R"(
targets: [x86-64-v4, x86-64, x86-64]
threads: 3
budget: 1.5m
cache: cold
defaults: {op: avg, layout: [channels_last, channels_first], passes: [backward, forward_training, forward]}
workloads:
  - {name: a, shape: [2, 3, 9, 11], kernel: [2, 3], stride: [1, 2], dilation: [2, 1], padding: [[0, 1], 2],
     divisor: 2.5, dtype: f32, search: {vector_width: [8, 04], algorithm: separable}}
  - {name: b, op: max, ties: first, layout: channels_last, shape: [2, 3, 9], kernel: 2, stride: 2, padding: same_lower}
)");
    EXPECT_THAT(config.targets, ElementsAre(Target::X86_64, Target::X86_64_V4));
    EXPECT_EQ(config.threads, 3);
    EXPECT_EQ(config.budget_seconds, 90);
    EXPECT_TRUE(config.cold_cache);
    ASSERT_EQ(config.workloads.size(), 3);
    const Request expected{.op = Op::Avg,
                           .layout = Layout::ChannelsLast,
                           .shape = {2, 3, 9, 11},
                           .kernel = {2, 3},
                           .stride = {1, 2},
                           .dilation = {2, 1},
                           .pad_begin = {0, 2},
                           .pad_end = {1, 2},
                           .divisor = Divisor::Number,
                           .divisor_number = 2.5};
    EXPECT_EQ(config.workloads[1].request, expected);
    EXPECT_EQ(config.workloads[1].search, (Pins{{"algorithm", {"separable"}}, {"vector_width", {"4", "8"}}}));
    EXPECT_THAT(config.workloads[1].passes, ElementsAre(Pass::Forward, Pass::Backward));
    EXPECT_EQ(config.workloads[2].request.padding, Padding::SameLower);
    EXPECT_THAT(config.workloads[2].passes, ElementsAre(Pass::Forward, Pass::ForwardTraining, Pass::Backward));
}

TEST(Config, DefaultsReachOnlyWorkloadsThatCanUseThem) {
    const Config config = config_from(R"(
defaults: {shape: [1, 2, 8], kernel: 3, stride: 2, padding: 1, divisor: valid}
workloads: [{name: a, op: avg}, {name: b, op: max}, {name: c, op: avg, kernel: global}]
)");
    EXPECT_EQ(config.workloads[0].request.divisor, Divisor::Valid);
    EXPECT_THAT(config.workloads[1].problem.output_shape(), ElementsAre(1, 2, 4));
    EXPECT_THAT(config.workloads[2].problem.output_shape(), ElementsAre(1, 2, 1));
}

TEST(Config, MeansTheSameHoweverItIsTypedOrSaved) {
    std::string crlf;
    std::string utf16 = "\xFF\xFE";
    for (const char letter : plain_config) {
        crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
        utf16 += {letter, '\0'};
    }
    for (const std::string &text :
         {"\xEF\xBB\xBF" + plain_config, crlf, utf16, "%YAML 1.2\n---\n" + plain_config + "...\n",
          plain_config + "---\n", "defaults:\n" + plain_config, edited("kernel: 3", "kernel: \"3\""),
          edited("kernel: 3", "kernel:\t+3\t# size"), edited("kernel: 3", "kernel: [3]"),
          edited("10, 10", "010, '10',"), edited("true", "True"), edited("true", "yes"), edited("  - name", "    name"),
          plain_config + "    passes: forward\n", edited("10, 10", "&side 10, *side"),
          edited("    op: max", "    <<: [{op: max, kernel: 5}, {op: avg}]"),
          "defaults: &base {op: max}\n" + edited("op: max", "<<: *base")}) {
        EXPECT_EQ(config_from(text).workloads.at(0).request, config_from(plain_config).workloads[0].request) << text;
    }
}

TEST(Config, MistakesGiveTheLineTheValueAndTheRule) {
    const std::vector<std::array<std::string, 3>> cases{
        {edited("stride", "strde"), ":6: unknown key strde", "did you mean stride?"},
        {edited("kernel", "kernel_size"), ":5: unknown key kernel_size", "did you mean kernel?"},
        {edited("padding", "pads"), ":7: unknown key pads", "did you mean padding?"},
        {plain_config + "    layout: NHWC\n", ":9: layout is NHWC", "did you mean channels_last?"},
        {edited("workloads", "Workload"), ":1: unknown key Workload", "did you mean workloads?"},
        {edited("max", "Max"), ":3: op is Max", "did you mean max?"},
        {plain_config + "    layout: channel_last\n", ":9: layout is channel_last", "did you mean channels_last?"},
        {plain_config + "    kernel: 2\n", ":9: duplicate key kernel", "line 5"},
        {plain_config + plain_config.substr(11), ":9: name is stem", "line 2"},
        {edited("stride: 2", "stride: 0"), ":6: stem: stride is 0", "at least 1"},
        {edited("    stride: 2\n", ""), ":2: stem: stride is missing", "no default"},
        {edited("    op: max\n", ""), ":2: ", "op is missing"},
        {edited("stride: 2", "stride:"), ":6: stride is empty", "at least one value"},
        {edited("kernel: 3", "kernel: 3x3"), ":5: kernel is 3x3", "whole numbers"},
        {edited("kernel: 3", "kernel: 2.5"), ":5: kernel is 2.5", "whole numbers"},
        {edited("10]", "99999999999999999999]"), ":4: shape is", "below 2^63"},
        {edited("padding: 1", "padding: [0, 0, 1, 1]"), ":7: padding is [0, 0, 1, 1]", "[begin, end] pair"},
        {edited("padding: 1", "padding: [[1], [1]]"), ":7: padding is [[1], [1]]", "[begin, end]"},
        {edited("padding: 1", "padding: SAME"), ":7: padding is SAME", "did you mean same?"},
        {edited("max", "avg"), ":2: stem: divisor is missing", "frameworks disagree"},
        {edited("true", "maybe"), ":8: ceil_mode is maybe", "true or false"},
        {"defaults: {dilation: 0}\n" + plain_config, ":1: stem: dilation is 0", "at least 1"},
        {"budget: -1s\n" + plain_config, ":1: budget is -1s", "such as 500ms"},
        {"threads: 0\n" + plain_config, ":1: threads is 0", "from 1 to 256"},
        {edited("    op", "\top"), ":3: this is not valid YAML", "not tabs"},
        {edited("10]", "10"), ":", "not valid YAML"},
        {"threads:2\n" + plain_config, ":2: this is not valid YAML", "space follows the colon"},
        {"threads: 2\rbudget: 1s\r", ":1: this is not valid YAML", "not CR alone"},
        {plain_config + "# Note\rthreads: 2\n", ":9: this is not valid YAML", "not CR alone"},
        {edited("op: max", "op:"), ":3: op is empty", "one of max, avg"},
        {", a", ":1: ", "not valid YAML"},
        {plain_config + "---\n" + plain_config, ":10: a second YAML document", "only one"},
        {"", ":1: the file is empty", "workloads"},
        {"workloads: []", ":1: workloads is []", "at least one"},
        {edited("stem", "\"a\\0b\""), ":2: name is", "no NUL"},
        {edited("stem", "caf\xE9 noir"), ":2: name is", "UTF-8"},
        {plain_config + "    search: {vector_widht: 8}\n", ":9: unknown knob", "did you mean vector_width?"},
        {plain_config + "    search:\n      algorithm: reduce\n", ":10: stem", "algorithm is pinned to reduce"},
        {plain_config + "    search: {algorithm: seperable}\n", ":9: stem", "did you mean separable?"},
    };
    for (const auto &[text, start, rule] : cases) {
        EXPECT_THAT(config_mistake(text), AllOf(testing::StartsWith("m.yaml" + start), HasSubstr(rule))) << text;
    }
}

TEST(Config, RefusesWhatIsPastItsLimits) {
    EXPECT_THAT(config_mistake("a: " + std::string(10000, '[')), HasSubstr("nested more than 16 deep"));
    EXPECT_THAT(config_mistake(std::string(max_yaml_values + 1, '[')), HasSubstr("brackets and commas"));
    EXPECT_THAT(config_mistake("a: &a [*a]"), HasSubstr("inside its own anchor"));
    std::string bomb = "a0: &a0 " + std::string(64000, 'x') + "\n";
    for (int i = 1; i < 10; i++) {
        bomb += concat("a", i, ": &a", i, " [", join(std::vector(10, concat("*a", i - 1)), ", "), "]\n");
    }
    EXPECT_THAT(config_mistake(bomb), HasSubstr("once aliases are expanded"));

    std::string many =
        "defaults: {op: max, shape: [1, 1, 4], kernel: global, layout: [channels_first, channels_last]}\n"
        "workloads:\n";
    for (size_t i = 0; i < max_workloads / 2; i++) many += concat("- name: w", i, "\n");
    EXPECT_EQ(config_from(many).workloads.size(), max_workloads);
    EXPECT_THAT(config_mistake(many + "- name: extra\n"), HasSubstr("more than 3000 workloads"));
}

using ConfigFile = FolderTest;

TEST_F(ConfigFile, MustBeReadableAndOfBoundedSize) {
    write("big.yaml", plain_config + std::string(max_yaml_bytes, ' '));
    EXPECT_THAT(refusal([&] { read_config(root / "big.yaml"); }), HasSubstr("limit of 8 MiB"));
    EXPECT_THAT(refusal([&] { read_config(root / "none.yaml"); }), HasSubstr("No such file"));
    EXPECT_THAT(refusal([&] { read_config(root); }), HasSubstr("Is a directory"));
}

TEST(Config, EmptyTensorsNeedNoKernel) {
    EXPECT_THAT(kernel_tasks(config_from(edited("[1, 8", "[0, 8"))), IsEmpty());
}

TEST(Config, BudgetsHaveUnits) {
    EXPECT_EQ(parse_budget("250ms", "budget"), 0.25);
    EXPECT_EQ(parse_budget("7", "budget"), 7);
    EXPECT_EQ(parse_budget("2 h", "budget"), 7200);
    for (const char *text : {"", "s", "1,5s", "nan", "25h", "1m30s"}) {
        EXPECT_THAT(refusal([&] { parse_budget(text, "budget"); }), HasSubstr("must be a time")) << text;
    }
}

TEST(Table, AlignsByCharactersAndNotBytes) {
    EXPECT_EQ(format_table({{"größe", "1"}, {"a", "22"}}, "lr"), "größe   1\na      22\n");
}

TEST(Message, EscapesOnlyWhatATerminalWouldActOn) {
    EXPECT_EQ(printable("größe \"a\"/b\\"), "größe \"a\"/b\\");
    EXPECT_EQ(printable("a\n\x1b[2J"), "\"a\\n\\x1b[2J\"");
}

}  // namespace
}  // namespace pooltune::internal
