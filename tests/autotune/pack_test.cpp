// pack, a pack's measure, and merge, from outside, on CPU kernels.
#include <sstream>

#include "problem/json.h"
#include "tests/autotune/command_runner.h"

namespace pooltune::internal {
namespace {

class PackTest : public CommandTest {
protected:
    void pack(const std::string &count = "2", const std::string &config = "tiny.yaml") const {
        ok({command, "pack", config, "-o", "pack", "--candidates", count});
    }

    size_t measured(const std::string &text) const { return occurrences(read("pack/trials.jsonl"), text); }

    // Puts a script in front of the pack's worker.
    void wrap_worker(const std::string &script) const {
        write("pack/pooltune-worker", "#!/bin/sh\n" + script + "\nexec '" POOLTUNE_WORKER "'\n");
    }

    // Replaces the default schedule's candidate with a library that runs `body` when it is loaded.
    void sabotage_default(const std::string &body) const {
        ok({"pack/measure", "-o", "first", "--budget", "0s"});
        const std::string library = nlohmann::json::parse(read("first/winners.json"))["kernels"][0]["library"];
        write("bad.c", "__attribute__((constructor)) static void bad(void) { " + body + "; }");
        ok({POOLTUNE_CC, "-shared", "-fPIC", "bad.c", "-o", "pack/" + library});
    }
};

TEST_F(PackTest, AMovedPackMeasuresWithNoToolsAndMergesBesideOtherWinners) {
    write("other.yaml",
          "budget: 0s\nworkloads: [{name: other, op: avg, shape: [1, 8, 6], kernel: global, "
          "search: {algorithm: general}}]");
    ok({command, "tune", "other.yaml", "-o", "out"});
    const std::string log_before = read("out/trials.jsonl");
    pack();
    for (const char *program : {"pack/measure", "pack/pooltune-worker"}) {
        std::istringstream dynamic(ok({"objdump", "-p", program}).out);
        for (std::string word, library; dynamic >> word;) {
            if (word != "NEEDED" || !(dynamic >> library)) continue;
            EXPECT_THAT(library, testing::ContainsRegex("^(lib(c|m|dl|pthread)\\.so|ld-linux)")) << program;
        }
    }
    fs::rename(root / "pack", root / "far away");
    EXPECT_THAT(ok({"env", "-i", "PATH=/nowhere", "far away/measure", "--budget", "3s"}).out, HasSubstr("1 tuned"));
    fs::rename(root / "far away", root / "pack");
    EXPECT_LE(measured(R"("record":"trial")"), 3);  // The two candidates and the general kernel, and no others.
    EXPECT_EQ(measured(R"("record":"winner")"), 1);

    EXPECT_THAT(ok({command, "merge", "pack", "-o", "out"}).out, HasSubstr("1 tuned, beside 1 other"));
    EXPECT_EQ(read("out/trials.jsonl"), log_before + read("pack/trials.jsonl"));
    const std::string tuned = read("out/tuned.yaml");
    EXPECT_THAT(tuned, AllOf(HasSubstr("\"other\""), HasSubstr("\"tiny\"")));
    EXPECT_THAT(ok({command, "bench", "tiny.yaml", "--kernels", "out/kernels.so"}).out, HasSubstr(" tuned "));
    EXPECT_THAT(ok({command, "merge", "pack", "-o", "out"}).out, HasSubstr("Added 0 records"));
    EXPECT_EQ(read("out/tuned.yaml"), tuned);
    EXPECT_THAT(ok({command, "tune", "tiny.yaml", "-o", "out"}).out, HasSubstr("1 unchanged"));
}

TEST_F(PackTest, MergeTakesTheLatestWinnerOfAnotherMachineButNeverTheStandIns) {
    pack();
    ok({"pack/measure"});
    const std::string log = read("pack/trials.jsonl");
    auto winner = nlohmann::ordered_json::parse(log.substr(log.rfind('\n', log.size() - 2)));
    winner["device"] = "another CPU";
    winner["threads"] = 7;
    winner["schedule"] = {{"algorithm", "general"}};
    write("far.jsonl", log + winner.dump() + "\n{\"format\":1,\"rec");
    EXPECT_THAT(ok({command, "merge", "pack", "--log", "far.jsonl", "-o", "out"}).out, HasSubstr("on another CPU"));
    EXPECT_THAT(read("out/tuned.yaml"), HasSubstr("algorithm: general"));

    winner["device"] = "pooltune stand-in 0";
    write("fake.jsonl", winner.dump() + "\n");
    EXPECT_THAT(ok({command, "merge", "pack", "--log", "fake.jsonl", "-o", "new"}).out,
                AllOf(HasSubstr("1 default, not measured"), HasSubstr("Added 0 records")));
    EXPECT_THAT(read("new/tuned.yaml"), HasSubstr("algorithm: separable"));
    EXPECT_THAT(ok({command, "merge", "pack", "--log", "fake.jsonl", "-o", "out"}).out, HasSubstr("1 kept"));
    EXPECT_THAT(read("out/tuned.yaml"), HasSubstr("algorithm: general"));
}

TEST_F(PackTest, TheTimeLimitEndsAHungRunWhichThenResumes) {
    pack("1");
    wrap_worker("exec sleep 100");
    const Ended ended = ok({"pack/measure", "--time-limit", "300ms", "--timeout", "1h"});
    EXPECT_THAT(ended.err, HasSubstr("the time limit has passed"));
    EXPECT_THAT(ended.out, HasSubstr("1 not tuned"));
    wrap_worker("");
    EXPECT_THAT(ok({"pack/measure"}).out, HasSubstr("1 tuned"));
    const std::string log = read("pack/trials.jsonl");
    EXPECT_THAT(ok({"pack/measure"}).out, HasSubstr("1 unchanged"));
    EXPECT_EQ(read("pack/trials.jsonl"), log);

    // As if a kill had come before the final timing.
    write("pack/trials.jsonl", log.substr(0, log.size() - 20));
    EXPECT_THAT(ok({"pack/measure"}).out, HasSubstr("1 tuned"));
    EXPECT_EQ(measured(R"("record":"trial")"), occurrences(log, R"("record":"trial")"));
}

TEST_F(PackTest, AWorkerThatCrashesOrHangsIsReplaced) {
    pack();
    sabotage_default("__builtin_trap()");
    EXPECT_THAT(ok({"pack/measure"}).out, HasSubstr("1 tuned"));
    EXPECT_EQ(measured(R"("outcome":"crashed")"), 1);
    fs::remove(root / "pack/trials.jsonl");
    sabotage_default("for (;;)");
    EXPECT_THAT(ok({"pack/measure", "--timeout", "2s"}).out, HasSubstr("1 tuned"));
    EXPECT_EQ(measured(R"("outcome":"timed_out")"), 1);
}

TEST_F(PackTest, MistakesAreRefusedAndCostNothing) {
    write("mine/measure", "my notes");
    EXPECT_THAT(expect_exit(2, {command, "pack", "tiny.yaml", "-o", "mine"}).err, HasSubstr("not part of a pack"));
    EXPECT_EQ(read("mine/measure"), "my notes");
    EXPECT_THAT(expect_exit(2, {command, "merge", "mine", "-o", "out"}).err, HasSubstr("pack.json"));
    expect_exit(2, {command, "pack", "tiny.yaml", "-o", "pack", "--candidates", "0"});

    pack("1");
    EXPECT_THAT(ok({command, "pack", "tiny.yaml", "-o", "pack", "--candidates", "1"}).err, IsEmpty());
    EXPECT_THAT(expect_exit(2, {command, "merge", "pack", "-o", "out"}).err, HasSubstr("run the pack's `measure`"));
    EXPECT_THAT(expect_exit(2, {"pack/measure", "--only", "tony"}).err, HasSubstr("did you mean tiny?"));
    expect_exit(2, {"pack/measure", "--time-limit", "0s"});
    for (const char *manifest : {"{\"format\": 2}", "{\"format\": 1", "[]"}) {
        write("pack/pack.json", manifest);
        EXPECT_THAT(expect_exit(2, {"pack/measure"}).err, HasSubstr("pack.json: "));
        expect_exit(2, {command, "pack", "tiny.yaml", "-o", "pack"});
        EXPECT_EQ(read("pack/pack.json"), manifest);
    }
    EXPECT_FALSE(fs::exists(root / "out"));
}

}  // namespace
}  // namespace pooltune::internal
