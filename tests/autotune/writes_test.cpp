// The command from outside, when it is killed or the disk fills up in the middle of each of its writes in turn.
#include <csignal>

#include "tests/autotune/command_runner.h"

namespace pooltune::internal {
namespace {

class WritesTest : public CommandTest {
protected:
    void fail_each_write(const std::string &variable, int status, const std::string &message) const {
        write("old.yaml", general_config(1, 1));
        write("new.yaml", general_config(2, 2));
        ok({command, "tune", "old.yaml", "-o", "old"});
        fs::copy(root / "old", root / "new", fs::copy_options::recursive);
        ok({command, "tune", "new.yaml", "-o", "new"});

        const Arguments tune{command, "tune", "new.yaml", "-o", "out"};
        const std::array<std::string, 4> outputs{"/tuned.yaml", "/kernels.so", "/kernels.o", "/kernels.h"};
        constexpr int writes = 6;  // A trial, a winner and the outputs.
        for (int number = 0; number <= writes; number++) {
            SCOPED_TRACE(concat("write ", number));
            fs::remove_all(root / "out");
            fs::copy(root / "old", root / "out", fs::copy_options::recursive);
            Arguments failing{"env", "LD_PRELOAD=" POOLTUNE_FAILING_WRITE, concat("FAILING_WRITE=", number), variable};
            failing.insert(failing.end(), tune.begin(), tune.end());
            if (number == writes) {
                ok(failing);  // So none was left out.
                break;
            }
            EXPECT_THAT(expect_exit(status, failing).err, HasSubstr(message));
            for (const std::string &file : outputs) {
                const std::string left = read("out" + file);
                EXPECT_TRUE(left == read("old" + file) || left == read("new" + file)) << file;
            }

            ok(tune);
            for (const std::string &file : outputs) EXPECT_TRUE(read("out" + file) == read("new" + file)) << file;
            // Only whole lines have these. Any more would be work that was done twice.
            EXPECT_EQ(logged("\"cost\":"), 2);
            EXPECT_EQ(logged("\"budget\":"), 2);
            EXPECT_FALSE(fs::exists(root / "out/.pooltune-partial"));
        }
    }
};

TEST_F(WritesTest, AKillLeavesWholeFilesAndResumes) {
    fail_each_write("FAILING_WRITE_KILLS=1", 128 + SIGKILL, "");
}

TEST_F(WritesTest, AFullDiskIsNamedLeavesWholeFilesAndResumes) {
    fail_each_write("UNUSED=", 1, "No space left on device");
}

}  // namespace
}  // namespace pooltune::internal
