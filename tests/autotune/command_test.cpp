// The command from outside, when all goes well or the user makes a mistake.
#include "autotune/conditions.h"
#include "autotune/tuned_file.h"
#include "tests/autotune/command_runner.h"

namespace pooltune::internal {
namespace {

using testing::ContainsRegex;

const std::string winner_line = R"("record":"winner")";

TEST_F(CommandTest, ExplainsItself) {
    EXPECT_EQ(ok({command, "--version"}).out, "pooltune " POOLTUNE_VERSION "\n");
    EXPECT_THAT(ok({command, "tune", "--help"}).out, HasSubstr("--budget"));
    EXPECT_THAT(expect_exit(2, {command}).err, HasSubstr("bench"));
    EXPECT_THAT(expect_exit(2, {command, "tuen", "tiny.yaml"}).err, HasSubstr("did you mean tune?"));
    EXPECT_THAT(ok({command, "check", "tiny.yaml"}).out, HasSubstr("[1, 16, 4]"));
    EXPECT_THAT(ok({command, "check", "tiny.yaml", "--knobs"}).out, ContainsRegex("algorithm +separable\n"));
}

TEST_F(CommandTest, RefusesBadOptionsBeforeWritingAnything) {
    for (const auto &[option, value] : {std::pair("--name", "a-b"),
                                        {"--name", "class"},
                                        {"--budget", "soon"},
                                        {"--threads", "0"},
                                        {"--emit", "llvm"},
                                        {"--only", "huge"},
                                        {"--shard", "0/2"},
                                        {"--shard", "3/2"},
                                        {"--shard", "2"},
                                        {"--seed", "x"},
                                        {"--time-limit", "0"},
                                        {"--timeout", "0"}}) {
        EXPECT_THAT(expect_exit(2, {command, "tune", "tiny.yaml", "-o", "out", option, value}).err,
                    HasSubstr(concat(option, " is ", value)));
    }
    EXPECT_FALSE(fs::exists(root / "out"));
    EXPECT_THAT(expect_exit(1, {command, "tune", "tiny.yaml", "-o", "out", "--cc", "./no cc"}).err,
                AllOf(HasSubstr("needs a C compiler"), HasSubstr("No such file")));
    EXPECT_FALSE(fs::exists(root / "out/trials.jsonl"));
    EXPECT_THAT(expect_exit(2, {command, "bench", "tiny.yaml", "--kernels", "tiny.yaml"}).err,
                HasSubstr("cannot load"));
}

TEST_F(CommandTest, NeverOverwritesWhatItDidNotWrite) {
    const std::vector<std::array<std::string, 3>> cases{
        {"a/tuned.yaml", tiny_config, "Move it away"},
        {"b/tuned.yaml", "format: 2\n", "use a newer pooltune"},
        {"c/trials.jsonl", "{\"format\":2}\n", "use a newer pooltune"},
        {"d/kernels.h", "int mine;\n", "not written by pooltune"},
    };
    for (const auto &[file, text, message] : cases) {
        write(file, text);
        EXPECT_THAT(expect_exit(2, {command, "tune", "tiny.yaml", "-o", file.substr(0, 1)}).err, HasSubstr(message));
        EXPECT_EQ(read(file), text);
    }
    EXPECT_THAT(expect_exit(2, {command, "tune", "a/tuned.yaml", "-o", "a"}).err, HasSubstr("is the input"));
    EXPECT_EQ(read("a/tuned.yaml"), tiny_config);
}

TEST_F(CommandTest, TunesThenBuildsTheSameBytesAndBenches) {
    const Ended tuned = ok({command, "tune", "tiny.yaml", "-o", "out"});
    EXPECT_THAT(tuned.out,
                ContainsRegex("tiny +channels_last +forward +x86-64[-v34]* +[0-9.]+ [mu]s +[0-9.]+ +[0-9.]+x "
                              "+algorithm=separable"));
    EXPECT_THAT(tuned.err, AllOf(HasSubstr("[tuning 1/1] tiny"), Not(HasSubstr("\033"))));
    EXPECT_THAT(read("out/tuned.yaml"), HasSubstr(concat("target: ", name(host_target()), "\n")));

    // Halide would refuse this variable's value, if it reached the compile tool.
    fs::create_symlink(command, root / "link");
    ok({"env", "HL_LLVM_ARGS=-no-such-option", "./link", "build", "out/tuned.yaml", "-o", "deep/er"});
    for (const std::string file : {"kernels.so", "kernels.o", "kernels.h"}) {
        EXPECT_TRUE(read("out/" + file) == read("deep/er/" + file)) << file;
    }
    EXPECT_EQ(ok({"nm", "-D", "--defined-only", "--format=just-symbols", "out/kernels.so"}).out,
              "pooltune_kernels_entry\n");

    EXPECT_THAT(ok({command, "bench", "tiny.yaml", "--kernels", "out/kernels.so", "--json"}).out,
                AllOf(HasSubstr("\"tuned\": true"), HasSubstr("\"verified\": true"), HasSubstr("\"bytes\": 768")));
    EXPECT_THAT(ok({command, "bench", "tiny.yaml"}).out, ContainsRegex("forward +general .* 1.00x"));
}

TEST_F(CommandTest, TunesAgainOnlyWhatChanged) {
    const Arguments tune{command, "tune", "tiny.yaml", "-o", "out"};
    const auto with = [&](const char *option, const char *value) {
        Arguments longer = tune;
        longer.insert(longer.end(), {option, value});
        return ok(longer);
    };
    ok(tune);
    const std::string log = read("out/trials.jsonl");
    const std::string winners = read("out/tuned.yaml");
    const Ended again = ok(tune);
    EXPECT_THAT(again.out, HasSubstr("1 unchanged"));
    EXPECT_EQ(again.err, "");
    EXPECT_EQ(read("out/trials.jsonl"), log);
    EXPECT_EQ(read("out/tuned.yaml"), winners);

    EXPECT_THAT(with("--threads", "2").err, HasSubstr("threads changed"));
    EXPECT_THAT(with("--budget", "1ms").err, HasSubstr("budget changed"));
    EXPECT_EQ(logged(winner_line), 3);

    // A twin needs no search of its own, and --only keeps the others' winners even with no log of them.
    write("tiny.yaml",
          tiny_config +
              R"(  - {name: twin, op: max, shape: [1, 16, 1, 8], kernel: [1, 2], stride: 2, layout: channels_last,
     search: {algorithm: separable}}
  - {name: other, op: avg, shape: [1, 1, 6], kernel: global, search: {algorithm: general}}
)");
    EXPECT_THAT(ok(tune).out, HasSubstr("1 tuned; 2 unchanged"));
    const std::string all_winners = read("out/tuned.yaml");
    fs::remove(root / "out/trials.jsonl");
    EXPECT_THAT(with("--only", "oth*").out, HasSubstr("1 tuned; 2 kept"));
    EXPECT_EQ(read("out/tuned.yaml"), all_winners);
    EXPECT_EQ(std::distance(fs::directory_iterator(root / "out/.pooltune/objects"), {}), 1);
}

TEST_F(CommandTest, OtherConditionsAreNamedAndTheOldWinnerIsTimedAgain) {
    ok({command, "tune", "tiny.yaml", "-o", "out"});
    const std::string log = read("out/trials.jsonl");
    for (const std::string field : {"generator", "halide", "device"}) {
        write("out/trials.jsonl", log);
        ok({"sed", "-i", concat("s/\"", field, "\":\"/&old /"), "out/trials.jsonl"});
        EXPECT_THAT(ok({command, "tune", "tiny.yaml", "-o", "out"}).err, HasSubstr("again: " + field + " changed\n"));
        EXPECT_EQ(logged(R"("record":"trial")"), 2 * occurrences(log, R"("record":"trial")"));
    }
    const KernelTask task = kernel_tasks(config_from(tiny_config)).at(0);
    const Schedule old = task.space().all().at(1);
    write("out/tuned.yaml", tuned_text({{task, old}}));
    fs::remove(root / "out/trials.jsonl");
    ok({command, "tune", "tiny.yaml", "-o", "out"});
    const TrialLog fresh(root / "out/trials.jsonl");
    EXPECT_EQ(fresh.trials(Conditions(config_from(tiny_config), {}).key(task), task.spec).at(1).schedule, old);
}

TEST_F(CommandTest, ASimilarProblemsWinnerIsTriedRightAfterTheEssentials) {
    const auto config = [](int length) {
        return concat("workloads: {name: a", length, ", op: avg, shape: [1, 16, ", length, "], kernel: 2, stride: 2, ",
                      "layout: channels_last, search: {lanes: channels, vector_width: 8, tile_width: 2}}");
    };
    const KernelTask task = kernel_tasks(config_from(config(8))).at(0);
    write("few.yaml", config(8));
    for (const size_t rank : {1, 2}) {
        const Schedule won = task.space().all().at(rank);
        fs::remove(root / "out/trials.jsonl");
        write("out/tuned.yaml", tuned_text({{kernel_tasks(config_from(config(10))).at(0), won}}));
        ok({command, "tune", "few.yaml", "-o", "out", "--exhaustive"});
        const TrialLog log(root / "out/trials.jsonl");
        EXPECT_EQ(log.trials(Conditions(config_from(config(8)), {}).key(task), task.spec).at(2).schedule, won);
    }
}

TEST_F(CommandTest, AThousandWorkloadsNeedOneSearchForEachProblem) {
    write("many.yaml", general_config(1000, 3));
    EXPECT_THAT(ok({command, "tune", "many.yaml", "-o", "out"}).out, HasSubstr("1000 tuned"));
    EXPECT_EQ(logged(winner_line), 3);
    EXPECT_EQ(occurrences(read("out/tuned.yaml"), "algorithm: general"), 1000);
}

TEST_F(CommandTest, ADamagedLibraryIsRefusedWhereverItIsCut) {
    ok({command, "build", "tiny.yaml", "-o", "out"});
    const std::string library = read("out/kernels.so");
    for (const size_t kept : {size_t{0}, size_t{40}, size_t{64}, library.size() / 2, library.size() - 1}) {
        write("cut.so", library.substr(0, kept));
        EXPECT_THAT(expect_exit(2, {command, "bench", "tiny.yaml", "--kernels", "cut.so"}).err,
                    HasSubstr("cannot load"));
    }
}

TEST_F(CommandTest, ObjectsWithEqualKernelsLinkIntoOneProgramAndNamesStayText) {
    std::string config = tiny_config;
    write("odd.yaml", config.replace(config.find("tiny"), 4, R"name("../\"a\" */ ??/ $(b)\n\e[31m%s{}é")name"));
    const Ended tuned = ok({command, "tune", "odd.yaml", "-o", "out", "--name", "first", "--emit", "stmt,asm"});
    EXPECT_THAT(tuned.out + tuned.err, Not(HasSubstr("\033")));
    ok({command, "build", "out/tuned.yaml", "-o", "out", "--name", "second", "--cc", POOLTUNE_CXX});
    EXPECT_EQ(ok({"nm", "-g", "--defined-only", "--format=just-symbols", "out/first.o"}).out, "first\n");

    std::vector<std::string> emitted;
    for (const auto &entry : fs::directory_iterator(root / "out/emit")) emitted.push_back(entry.path().extension());
    EXPECT_THAT(emitted, testing::UnorderedElementsAre(".stmt", ".s"));

    write("main.c", R"(#include <stdio.h>
#include "out/first.h"
#include "out/second.h"
#include "problem/kernel_abi.h"
int main(void) {
    fputs(second()->kernels[0].workload, stdout);
    return first()->kernels[0].function == second()->kernels[0].function;
}
)");
    ok({POOLTUNE_CC, "-I", POOLTUNE_ROOT, "-I", concat(POOLTUNE_ROOT, "/runtime/include"), "-Wall", "-Werror",
        "-Wl,--fatal-warnings", "main.c", "out/first.o", "out/second.o", "-o", "program"});
    EXPECT_EQ(ok({"./program"}).out, config_from(config).workloads[0].name);
    EXPECT_THAT(ok({"readelf", "-lW", "program"}).out, ContainsRegex("GNU_STACK[^\n]* RW  "));
}

TEST_F(CommandTest, BuildsAFormatOneFileThatStillComputesRightly) {
    ok({command, "build", concat(POOLTUNE_FIXTURES, "/format1/tuned.yaml"), "-o", "out"});
    write("stem.yaml", "workloads: {name: s, op: max, shape: [3, 4, 16, 16], kernel: 2, stride: 2, passes: backward}");
    EXPECT_THAT(ok({command, "bench", "stem.yaml", "--kernels", "out/kernels.so"}).out,
                ContainsRegex("backward +tuned"));
}

TEST_F(CommandTest, DefaultSchedulesNeverReplaceTunedKernels) {
    EXPECT_THAT(ok({command, "tune", "tiny.yaml", "-o", "out", "--emit", "ptx"}).err, HasSubstr("no kernel has ptx"));
    EXPECT_THAT(expect_exit(2, {command, "build", "tiny.yaml", "-o", "out"}).err, HasSubstr("holds tuned kernels"));
}

TEST_F(CommandTest, EmptyTensorsGiveAnEmptyLibrary) {
    write("empty.yaml", "workloads: {name: none, op: max, shape: [0, 4, 4], kernel: global}");
    EXPECT_THAT(ok({command, "tune", "empty.yaml", "-o", "out"}).out, HasSubstr("none needed"));
    EXPECT_THAT(ok({command, "build", "out/tuned.yaml", "-o", "out"}).out, HasSubstr("Built 0 kernels"));
    EXPECT_THAT(ok({command, "bench", "tiny.yaml", "--kernels", "out/kernels.so"}).out,
                ContainsRegex("forward +general"));
}

TEST_F(CommandTest, ATargetThatCannotRunGetsItsDefault) {
    if (host_target() == all_targets.back()) GTEST_SKIP() << "this CPU runs every target";
    write("new.yaml", concat("targets: ", name(all_targets.back()), "\n", tiny_config));
    EXPECT_THAT(ok({command, "tune", "new.yaml", "-o", "out"}).err, HasSubstr("this CPU cannot run"));
    EXPECT_THAT(read("out/tuned.yaml"), HasSubstr("algorithm: separable"));
}

TEST_F(CommandTest, TensorsBeyondMemoryAreRefusedAtOnceButCanBeBuiltAndKeepAWinner) {
    std::string config = tiny_config;
    write("huge.yaml", config.replace(config.find("[1, "), 4, "[1000000000000, "));
    write("both.yaml", tiny_config + "  - {name: vast, op: avg, shape: [1000000000000, 8, 8], kernel: global}\n");
    EXPECT_THAT(expect_exit(2, {command, "tune", "both.yaml", "-o", "out"}).err,
                AllOf(HasSubstr("both.yaml:6: vast"), HasSubstr("GiB of memory"), Not(HasSubstr("tuning"))));
    EXPECT_THAT(ok({command, "build", "huge.yaml", "-o", "built"}).out, HasSubstr("Built 1 kernel"));

    ok({command, "tune", "both.yaml", "-o", "out", "--only", "tiny"});
    const Ended ended = ok({command, "tune", "huge.yaml", "-o", "out"});
    EXPECT_THAT(ended.err, HasSubstr("cannot time tiny"));
    EXPECT_THAT(ended.out, HasSubstr("1 kept from an earlier run"));
    EXPECT_THAT(read("out/tuned.yaml"), HasSubstr("algorithm: separable"));
}

TEST_F(CommandTest, DrawsABarOnATerminal) {
    const FileDescriptor terminal(posix_openpt(O_RDWR | O_NOCTTY));
    if (terminal.get() < 0 || unlockpt(terminal.get()) != 0) GTEST_SKIP() << "there are no pseudo-terminals here";
    write("bar.yaml", "workloads: {name: a, op: max, shape: [1, 1, 4], kernel: global, search: {algorithm: general}}");
    const FileDescriptor held(ptsname(terminal.get()), O_RDWR | O_NOCTTY);
    const pid_t pid = start({"env", "TERM=xterm", command, "tune", "bar.yaml", "-o", "out"}, ptsname(terminal.get()));
    ASSERT_EQ(finish(pid).status, 0);
    std::string drawn(4096, '\0');
    fcntl(terminal.get(), F_SETFL, O_NONBLOCK);
    drawn.resize(std::max<ssize_t>(::read(terminal.get(), drawn.data(), drawn.size()), 0));
    EXPECT_THAT(drawn, AllOf(HasSubstr("tuning [....................] 0/1, 0:05 left"), Not(HasSubstr("\n"))));
}

}  // namespace
}  // namespace pooltune::internal
