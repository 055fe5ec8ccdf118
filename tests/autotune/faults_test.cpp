// The command from outside, when candidates fail or the run is stopped.
#include <csignal>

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

    template <class Condition>
    static bool eventually(const Condition &condition) {
        for (int i = 0; i < 6000 && !condition(); i++) usleep(10000);
        return condition();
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

    static bool is_gone(pid_t pid) {
        std::error_code gone;  // Also for a zombie that nobody has reaped.
        return fs::read_symlink(concat("/proc/", pid, "/exe"), gone).empty();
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
    EXPECT_THAT(expect_exit(2, {command, "build", "tiny.yaml", "-o", "out"}).err, HasSubstr("another pooltune"));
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

}  // namespace
}  // namespace pooltune::internal
