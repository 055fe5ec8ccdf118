// One config split with --shard, and joined by merge.
#include "autotune/tuned_file.h"
#include "tests/autotune/command_runner.h"

namespace pooltune::internal {
namespace {

class ShardTest : public CommandTest {
protected:
    ShardTest() { write("many.yaml", general_config(4, 3)); }

    Ended tune_shard(int number, int count) const {
        return ok({command, "tune", "many.yaml", "-o", concat("s", number), "--shard", concat(number, "/", count)});
    }
};

TEST_F(ShardTest, MergedShardsEqualOneRunAndAMissingOneShows) {
    EXPECT_THAT(tune_shard(1, 2).out, HasSubstr("1 not tuned; 3 tuned"));
    EXPECT_THAT(ok({command, "merge", "s1", "-o", "out"}).out, HasSubstr("3 tuned; 1 default, not measured"));
    EXPECT_THAT(tune_shard(2, 2).out, HasSubstr("3 not tuned; 1 tuned"));
    EXPECT_THAT(ok({command, "merge", "s2", "s1", "-o", "out"}).out, HasSubstr("Kernels: 4 tuned, beside 0 others"));
    EXPECT_EQ(logged(R"("record":"winner")"), 3);

    ok({command, "tune", "many.yaml", "-o", "whole"});
    EXPECT_EQ(read("out/tuned.yaml"), read("whole/tuned.yaml"));
    EXPECT_TRUE(read("out/kernels.so") == read("whole/kernels.so"));
    EXPECT_THAT(ok({command, "tune", "many.yaml", "-o", "out"}).out, HasSubstr("4 unchanged"));
}

TEST_F(ShardTest, AShardWithNoKernelIsHarmlessAndMistakesAreRefused) {
    tune_shard(9, 9);
    EXPECT_THAT(ok({command, "merge", "s9", "-o", "out"}).out, HasSubstr("4 default, not measured"));
    EXPECT_THAT(expect_exit(2, {command, "merge", "s9", "out", "-o", "new"}).err, HasSubstr("tune --shard"));
    EXPECT_THAT(expect_exit(2, {command, "merge", "s9", "s9", "--log", "a", "-o", "new"}).err, HasSubstr("one pack"));
    write("mine/shard.json", "my notes");
    expect_exit(2, {command, "tune", "many.yaml", "-o", "mine", "--shard", "1/2"});
    EXPECT_EQ(read("mine/shard.json"), "my notes");
}

TEST_F(ShardTest, OnePackCanBeMeasuredInShards) {
    ok({command, "pack", "many.yaml", "-o", "pack"});
    ok({"pack/measure", "--shard", "1/2", "-o", "a"});
    ok({"pack/measure", "--shard", "2/2", "-o", "b"});
    EXPECT_THAT(ok({command, "merge", "--log", "a/trials.jsonl", "--log", "b/trials.jsonl", "pack", "-o", "out"}).out,
                HasSubstr("Kernels: 4 tuned"));
}

TEST_F(ShardTest, MergeKeepsTheWinnerOfAnotherBatchSizeAsTuneDoes) {
    std::string config = tiny_config;
    const KernelTask task = kernel_tasks(config_from(config)).at(0);
    const Schedule old = task.space().all().at(1);
    write("out/tuned.yaml", tuned_text({{task, old}}));
    write("many.yaml", config.replace(config.find("[1, "), 4, "[5, "));
    tune_shard(2, 2);
    EXPECT_THAT(ok({command, "merge", "s2", "-o", "out"}).out, HasSubstr("1 kept"));
    const std::vector<ChosenKernel> merged = read_old_winners(root / "out/tuned.yaml");
    ASSERT_EQ(merged.size(), 2);
    EXPECT_EQ(merged[1].schedule, old);
}

}  // namespace
}  // namespace pooltune::internal
