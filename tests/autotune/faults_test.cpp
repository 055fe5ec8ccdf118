// The command from outside, when candidates fail or the run is stopped.
#include <csignal>

#include "autotune/kernel_task.h"
#include "tests/autotune/command_runner.h"

namespace pooltune::internal {
namespace {

// A copy of the command, whose compile tool is a script in front of the real one.
class FaultTest : public CommandTest {
protected:
    FaultTest() {
        fs::create_directories(root / "bin");
        fs::create_directories(root / "libexec/pooltune");
        fs::copy_file(command, root / "bin/pooltune");
        fs::create_symlink(POOLTUNE_WORKER, root / "libexec/pooltune/pooltune-worker");
        fs::create_symlink(POOLTUNE_COMPILE, root / "compile");
        fs::create_symlink(POOLTUNE_CC, root / "cc");
        command = root / "bin/pooltune";
    }

    // Runs `action` in place of each compile for which `condition` holds. `fake BODY` makes a kernel from C.
    void sabotage(const std::string &condition, const std::string &action) const {
        const std::string tool = "libexec/pooltune/pooltune-compile";
        write(tool, R"sh(#!/bin/sh
root="${0%/libexec/*}" job="$1"
field() { printf %s "$job" | sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/"; }
fake() { for twin in "" _without_nan; do echo "int $(field symbol)$twin(void) { $1; return 0; }"; done |
    "$root/cc" -x c -fPIC -c - -o "$(field output).o"; }
first() { mkdir "$root/sabotaged" 2>/dev/null; }
)sh" + concat("if ", condition, "; then ", action, "; exit; fi\nexec \"$root/compile\" \"$@\"\n"));
        fs::permissions(root / tool, fs::perms::owner_all);
    }

    // Expects the default schedule to be logged with `outcome`, and another to win.
    Ended survive(const std::string &outcome, Arguments options = {}) const {
        options.insert(options.begin(), {command, "tune", "tiny.yaml", "-o", "out"});
        Ended ended = ok(options);
        EXPECT_EQ(logged("\"outcome\":\"" + outcome), 1) << read("out/trials.jsonl");
        EXPECT_THAT(ok({command, "bench", "tiny.yaml", "--kernels", "out/kernels.so"}).out, HasSubstr(" tuned "));
        return ended;
    }

    // Starts a long search whose compiles hang once a trial has been logged. Returns its process and a hung one.
    std::pair<pid_t, pid_t> start_and_hang() const {
        sabotage(R"([ -e "$root/out/trials.jsonl" ])",
                 R"(echo $$ >"$root/$$"; mv "$root/$$" "$root/hung"; exec sleep 100)");
        // One CPU means one compile at a time, so the first batch cannot be the whole space.
        const pid_t pid = start(
            {"taskset", "-c", concat(sched_getcpu()), command, "tune", "tiny.yaml", "-o", "out", "--budget", "1h"});
        EXPECT_TRUE(eventually([&] { return fs::exists(root / "hung"); }));
        return {pid, std::stoi(read("hung"))};
    }

    void expect_to_resume() const {
        const size_t trials = logged(R"("record":"trial")");
        ok({command, "tune", "tiny.yaml", "-o", "out"});
        EXPECT_EQ(logged(R"("record":"trial")"), trials);
        EXPECT_EQ(logged(R"("record":"winner")"), 1);
    }
};

TEST_F(FaultTest, AWrongCandidateIsReportedLoudly) {
    sabotage("first", "fake ''");
    EXPECT_THAT(survive("wrong").err, AllOf(HasSubstr("WRONG RESULT from tiny"), HasSubstr("please report it")));
}

TEST_F(FaultTest, ACrashingCandidateIsSkipped) {
    sabotage("first", "fake '__builtin_trap()'");
    EXPECT_THAT(survive("crashed").err, HasSubstr("pooltune-worker was killed"));
}

TEST_F(FaultTest, AHangingCandidateIsSkipped) {
    // Compiling shares the short deadline, so no real compile takes part.
    sabotage("true", "if first; then fake 'for (;;)'; else exit 1; fi");
    expect_exit(1, {command, "tune", "tiny.yaml", "-o", "out", "--timeout", "2s"});
    EXPECT_EQ(logged(R"("outcome":"timed_out")"), 1);
    EXPECT_EQ(logged(R"({"algorithm":"general"},"outcome":"ok")"), 1);
}

TEST_F(FaultTest, AFailedCompileIsSkipped) {
    sabotage("first", "echo out of registers >&2; false");
    EXPECT_THAT(survive("not_built").err, HasSubstr("exited with 1: out of registers"));
}

TEST_F(FaultTest, ABrokenCompileToolIsAnErrorThatIsNotRemembered) {
    sabotage("true", "false");
    EXPECT_THAT(expect_exit(1, {command, "tune", "tiny.yaml", "-o", "out"}).err, HasSubstr("no candidate worked"));
    EXPECT_THAT(expect_exit(1, {command, "build", "tiny.yaml", "-o", "new"}).err, HasSubstr("cannot compile tiny"));
    sabotage("false", "true");
    EXPECT_THAT(ok({command, "tune", "tiny.yaml", "-o", "out"}).out, HasSubstr("1 tuned"));
}

TEST_F(FaultTest, AHungCompileMeetsItsDeadline) {
    sabotage("true", "sleep 100");
    EXPECT_THAT(expect_exit(1, {command, "build", "tiny.yaml", "-o", "out", "--timeout", "100ms"}).err,
                HasSubstr("did not finish within 0.1 s"));
}

TEST_F(FaultTest, BenchRefusesToTimeAWrongKernel) {
    sabotage("true", "fake ''");
    ok({command, "build", "tiny.yaml", "-o", "out"});
    const Ended ended = expect_exit(1, {command, "bench", "tiny.yaml", "--kernels", "out/kernels.so"});
    EXPECT_THAT(ended.out, HasSubstr("FAILED"));
    EXPECT_THAT(ended.err, HasSubstr("wrong result"));
}

TEST_F(FaultTest, CtrlCKeepsTheBestSoFar) {
    const auto [pid, hung] = start_and_hang();
    kill(pid, SIGINT);
    const Ended ended = finish(pid);
    EXPECT_EQ(ended.status, 128 + SIGINT);
    EXPECT_THAT(ended.out, HasSubstr("1 best so far"));
    EXPECT_TRUE(is_gone(hung));
    EXPECT_THAT(read("out/tuned.yaml"), HasSubstr("algorithm: separable"));
    EXPECT_TRUE(fs::exists(root / "out/kernels.so"));
    expect_to_resume();
}

TEST_F(FaultTest, AKilledRunLeavesNoChildAndResumes) {
    const auto [pid, hung] = start_and_hang();
    kill(pid, SIGKILL);
    finish(pid);
    EXPECT_TRUE(eventually([hung = hung] { return is_gone(hung); }));
    append_to_file(root / "out/trials.jsonl", R"({"format":1,"rec)");
    expect_to_resume();
}

TEST_F(FaultTest, ARunningKernelIsKilledFirstForMemoryAndDiesWithTheSearch) {
    sabotage("first", R"(fake 'int system(), pause(); system("echo $PPID >pid; mv pid hung"); pause()')");
    for (const int signal : {SIGINT, SIGKILL}) {
        for (const char *left : {"out", "hung", "sabotaged"}) fs::remove_all(root / left);
        const pid_t pid = start({"taskset", "-c", concat(sched_getcpu()), command, "tune", "tiny.yaml", "-o", "out"});
        ASSERT_TRUE(eventually([&] { return fs::exists(root / "hung"); }));
        const pid_t worker = std::stoi(read("hung"));
        EXPECT_EQ(ok({"cat", concat("/proc/", worker, "/oom_score_adj")}).out, "1000\n");
        kill(pid, signal);
        finish(pid);
        EXPECT_TRUE(eventually([&] { return is_gone(worker); }));
    }
}

TEST_F(FaultTest, ACandidateThatExhaustsMemoryIsKilledInPlaceOfTheSearch) {
    // Really filling the memory would hurt the rest of the machine, so this does what the kernel then would.
    sabotage("first", R"(cat /proc/self/oom_score_adj >"$root/score"; kill -KILL $$)");
    EXPECT_THAT(survive("not_built").err, HasSubstr("pooltune-compile was killed"));
    EXPECT_EQ(read("score"), "1000\n");
}

TEST_F(FaultTest, ASecondRunOnTheFolderIsRefusedAndChangesNothing) {
    write("out/tuned.yaml", "format: 1\nworkloads: []\n");
    write("one.yaml", general_config(1, 1));
    ok({command, "tune", "one.yaml", "-o", "shard", "--shard", "1/1"});
    const auto [pid, hung] = start_and_hang();
    write("out/.pooltune/scratch/in use", "");
    const std::string log = read("out/trials.jsonl");
    for (const Arguments &second : {Arguments{command, "tune", "one.yaml", "-o", "out"},
                                    {command, "build", "one.yaml", "-o", "out/../out"},
                                    {command, "pack", "one.yaml", "-o", "out"},
                                    {command, "merge", "shard", "-o", "out"},
                                    {command, "report", "out"}}) {
        EXPECT_THAT(expect_exit(2, second).err, HasSubstr("another pooltune"));
    }
    EXPECT_EQ(read("out/trials.jsonl"), log);
    EXPECT_TRUE(fs::exists(root / "out/.pooltune/scratch/in use"));
    kill(pid, SIGTERM);
    EXPECT_THAT(finish(pid).out, HasSubstr("1 best so far"));
}

TEST_F(FaultTest, AFullDiskIsNotBlamedOnTheCandidates) {
    // As on a nearly full disk, the compile fails while the log could still grow.
    sabotage("first", "prlimit --pid $PPID --fsize=100000; false");
    const Arguments limited{"sh", "-c", R"(trap '' XFSZ; exec "$0" tune tiny.yaml -o out)", command};
    EXPECT_THAT(expect_exit(1, limited).err, HasSubstr("cannot write"));
    EXPECT_FALSE(fs::exists(root / "out/trials.jsonl"));
    EXPECT_THAT(ok({command, "tune", "tiny.yaml", "-o", "out"}).out, HasSubstr("1 tuned"));
}

TEST_F(FaultTest, TheTimeLimitEndsASearchAndBuildsItsBestSoFar) {
    sabotage("false", "true");
    ok({command, "tune", "tiny.yaml", "-o", "out"});
    sabotage("true", "exec sleep 100");
    const Ended ended = ok({command, "tune", "tiny.yaml", "-o", "out", "--exhaustive", "--time-limit", "1s"});
    EXPECT_THAT(ended.err, HasSubstr("the time limit has passed"));
    EXPECT_THAT(read("out/tuned.yaml"), HasSubstr("algorithm: separable"));
}

TEST_F(FaultTest, AnExhaustiveSearchTriesAllAndNeverTimesDuringACompile) {
    sabotage("true", R"(touch "$root/busy/compile.$$"; ls "$root/busy" >>"$root/seen"
"$root/compile" "$@"; rm "$root/busy/compile.$$")");
    const std::string worker = "libexec/pooltune/pooltune-worker";
    fs::rename(root / worker, root / "worker");
    write(worker, R"sh(#!/bin/sh
while read -r line; do touch busy/worker; ls busy >>seen_by_worker; printf '%s\n' "$line"; done | ./worker |
    while read -r line; do rm busy/worker; printf '%s\n' "$line"; done
)sh");
    fs::permissions(root / worker, fs::perms::owner_all);
    fs::create_directory(root / "busy");

    // Three schedules, of which the default has a batch to itself.
    std::string config = tiny_config;
    std::vector<std::string> pins;
    const Space space = kernel_tasks(config_from(config)).at(0).space();
    for (const auto &[knob, values] : space.knob_values()) {
        pins.push_back(
            concat(knob, ": ", knob == "tile_width" ? "[1, 2, 4]" : find_knob(knob).get(space.default_schedule())));
    }
    write("few.yaml", config.replace(config.find("algorithm: separable"), 20, join(pins, ", ")));
    ASSERT_EQ(kernel_tasks(config_from(config)).at(0).space().all().size(), 3);
    ok({command, "tune", "few.yaml", "-o", "out", "--exhaustive", "--seed", "7"});
    EXPECT_EQ(logged(R"("outcome":"ok")"), 3 + 1);
    EXPECT_THAT(read("seen"), AllOf(HasSubstr("compile"), Not(HasSubstr("worker"))));
    EXPECT_THAT(read("seen_by_worker"), AllOf(HasSubstr("worker"), Not(HasSubstr("compile"))));
    EXPECT_THAT(ok({command, "tune", "few.yaml", "-o", "out", "--budget", "24h"}).out, HasSubstr("1 unchanged"));
}

}  // namespace
}  // namespace pooltune::internal
