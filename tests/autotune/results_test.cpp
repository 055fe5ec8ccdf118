#include "autotune/trial_log.h"
#include "autotune/tuned_file.h"
#include "tests/autotune/support.h"

namespace pooltune::internal {
namespace {

const fs::path fixtures = POOLTUNE_FIXTURES;

std::vector<ChosenKernel> with_defaults(const std::string &config) {
    std::vector<ChosenKernel> kernels;
    for (const KernelTask &task : kernel_tasks(config_from(config))) {
        kernels.push_back({task, task.space().default_schedule()});
    }
    return kernels;
}

std::vector<ChosenKernel> tuned_from(const std::string &text, IllegalSchedule illegal = IllegalSchedule::Refuse) {
    return read_tuned(parse_yaml(text, "tuned.yaml"), illegal);
}

TEST(TunedFile, ReadsBackWhatWasWrittenInAnyOrder) {
    std::vector<ChosenKernel> kernels = with_defaults(R"(
targets: [x86-64, x86-64-v4]
defaults: {layout: [channels_first, channels_last], passes: [forward, backward], stride: 2}
workloads:
  - {name: "z \"q\" \\ #: \n\e[1m é \u00a0\u2028", op: max, shape: [1, 8, 9], kernel: 3, padding: [[0, 1]], ceil_mode: on}
  - {name: "null", op: avg, shape: [2, 4, 6, 7], kernel: [2, 3], dilation: [2, 1], padding: [1, 0], divisor: 0.1}
  - {name: "010", op: avg, shape: [2, 4, 7], kernel: 2, padding: same, divisor: padded}
  - {name: head, op: max, shape: [2, 4, 6, 7], kernel: global}
)");
    const std::string text = tuned_text(kernels);
    const std::vector<ChosenKernel> again = tuned_from(text);
    kernels = sorted(kernels);
    ASSERT_EQ(again.size(), 32);
    for (size_t i = 0; i < again.size(); i++) {
        EXPECT_EQ(again[i].task.workload.name, kernels[i].task.workload.name);
        EXPECT_EQ(again[i].task.workload.request, kernels[i].task.workload.request);
        EXPECT_EQ(again[i].task.identity(), kernels[i].task.identity());
        EXPECT_EQ(again[i].schedule, kernels[i].schedule);
    }
    std::reverse(kernels.begin(), kernels.end());
    EXPECT_EQ(tuned_text(kernels), text);
    EXPECT_THAT(tuned_from(tuned_text({})), IsEmpty());
}

TEST(TunedFile, RefusesNewerFormatsAndIllegalSchedules) {
    EXPECT_THAT(refusal([] { tuned_from("format: 2\nnovel: 1"); }), HasSubstr("use a newer pooltune"));
    const std::string illegal = R"(format: 1
workloads:
  - {name: a, op: max, shape: [1, 8, 8], kernel: 2, stride: 2,
     kernels: [{pass: forward, target: x86-64, schedule: {algorithm: reduce}}]}
)";
    EXPECT_THAT(refusal([&] { tuned_from(illegal); }), AllOf(HasSubstr("tuned.yaml:4: "), HasSubstr("reduce")));
    EXPECT_THAT(tuned_from(illegal, IllegalSchedule::Skip), IsEmpty());
}

// The files in format1/ stand for those that users have committed. Never regenerate them.
TEST(TunedFile, FormatOneKeepsItsMeaning) {
    std::vector<std::string> meanings;
    for (const auto &[task, schedule] : read_tuned(load_yaml(fixtures / "format1/tuned.yaml"))) {
        meanings.push_back(concat(task.label(), " ", join(task.workload.problem.output_shape(), "x"), " ",
                                  name(schedule.algorithm), " ", name(schedule.lanes), " ", schedule.vector_width));
    }
    EXPECT_THAT(meanings, ElementsAre("gate channels_last forward x86-64-v3 2x16x1x1 reduce channels 8",
                                      "gate channels_last backward x86-64-v3 2x16x1x1 broadcast channels 8",
                                      "stem channels_first forward x86-64 1x4x8x8 separable rows 4",
                                      "stem channels_first forward_training x86-64 1x4x8x8 general channels 0",
                                      "stem channels_first backward x86-64 1x4x8x8 scatter rows 4"));
}

class TrialLogTest : public FolderTest {
protected:
    const KernelTask task = read_tuned(load_yaml(fixtures / "format1/tuned.yaml")).at(2).task;
    const Schedule schedule = task.space().default_schedule();
    const fs::path path = root / "trials.jsonl";
    const TrialKey key{"max f32 16>8:k2s2 16>8:k2s2 inner=1",
                       4,
                       "forward",
                       "x86-64",
                       {{"vector_width", {"4"}}},
                       "Some CPU",
                       2,
                       "warm",
                       "0123456789abcdef",
                       "21.0.0"};
};

TEST_F(TrialLogTest, FormatOneKeepsItsMeaning) {
    const TrialLog log(fixtures / "format1/trials.jsonl");
    const std::vector<Trial> trials = log.trials(key, task.spec);
    ASSERT_EQ(trials.size(), 2);
    EXPECT_EQ(trials[0].schedule.tile_height, 2);
    EXPECT_EQ(trials[0].score, 2e-6);
    EXPECT_EQ(trials[0].cost, 0.5);
    EXPECT_EQ(trials[1].outcome, Outcome::TimedOut);
    const Winner winner = log.winner(key, task.spec).value();
    EXPECT_EQ(winner.schedule, trials[0].schedule);
    EXPECT_EQ(winner.general_seconds, 4e-6);
    EXPECT_EQ(winner.budget, 5);
}

TEST_F(TrialLogTest, LosesOnlyATornLineWhereverItIsCut) {
    TrialLog(path).append(key, "a\n\"b", Trial{schedule, Outcome::Wrong, "y[0] is \xFF"});
    const std::string line = read_file(path);
    for (size_t kept = 1; kept < line.size(); kept += 37) {
        write_file(path, line + line.substr(0, kept));
        TrialLog(path).append(key, "a", Trial{.schedule = schedule, .seconds = 0.25});
        const std::vector<Trial> trials = TrialLog(path).trials(key, task.spec);
        ASSERT_EQ(trials.size(), kept + 1 == line.size() ? 3 : 2) << kept;
        EXPECT_EQ(trials.front().outcome, Outcome::Wrong);
        EXPECT_EQ(trials.back().seconds, 0.25);
    }
}

TEST_F(TrialLogTest, TrustsOnlyAnEqualKeyAndNamesWhatChanged) {
    TrialLog(path).append(key, "a", Winner{.schedule = schedule, .budget = 1});
    TrialLog(path).append(key, "a", Winner{.schedule = schedule, .budget = 2});
    const TrialLog log(path);
    EXPECT_EQ(log.winner(key, task.spec).value().budget, 2);
    for (const auto &[field, member] : {std::pair("target", &TrialKey::target),
                                        {"device", &TrialKey::device},
                                        {"cache", &TrialKey::cache},
                                        {"generator", &TrialKey::generator},
                                        {"halide", &TrialKey::halide}}) {
        TrialKey other = key;
        other.*member = "other";
        EXPECT_FALSE(log.winner(other, task.spec)) << field;
        EXPECT_THAT(log.changes(other), ElementsAre(field));
    }
}

TEST_F(TrialLogTest, NamesWhatChangedSinceASearchThatNeverFinished) {
    TrialLog log(path);
    log.append(key, "a", Trial{schedule});
    TrialKey other = key;
    other.threads++;
    EXPECT_THAT(log.changes(other), ElementsAre("threads"));
    EXPECT_THAT(log.changes(key), IsEmpty());
}

TEST_F(TrialLogTest, PassesOverNumbersThatCannotBe) {
    TrialLog(path).append(key, "a", Trial{.schedule = schedule, .cost = 1});
    const std::string line = read_file(path);
    for (const std::string field : {"\"cost\":", "\"threads\":", "\"format\":"}) {
        write_file(path, std::string(line).insert(line.find(field) + field.size(), "-1e30"));
        EXPECT_THAT(TrialLog(path).trials(key, task.spec), IsEmpty()) << field;
    }
    write_file(path, std::string(line).insert(line.find("\"cost\":") + 7, "-"));
    EXPECT_THAT(TrialLog(path).trials(key, task.spec), IsEmpty());
}

TEST_F(TrialLogTest, PassesOverDamageButRefusesANewerFormat) {
    write_file(path, "[]\n7\n{\"format\":1}\n" + std::string(100000, '[') + "\n" +
                         read_file(fixtures / "format1/trials.jsonl"));
    EXPECT_EQ(TrialLog(path).trials(key, task.spec).size(), 2);
    append_to_file(path, "{\"format\":2}\n");
    EXPECT_THAT(refusal([&] { TrialLog{path}; }), HasSubstr("trials.jsonl:8: format is 2"));
}

}  // namespace
}  // namespace pooltune::internal
