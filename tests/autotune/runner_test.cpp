// tune --runner, through a plain command and through an sshd that the test starts on loopback.
#include <netinet/in.h>

#include <csignal>

#include "autotune/child.h"
#include "autotune/tuned_file.h"
#include "tests/autotune/command_runner.h"

namespace pooltune::internal {
namespace {

class RunnerTest : public CommandTest {
protected:
    RunnerTest() {
        fs::create_directory(root / "board");
        write("many.yaml", general_config(40, 40));
    }

    Arguments tune(const std::string &config, const Arguments &more = {}) const {
        Arguments arguments{command, "tune", config, "-o", "out", "--runner", runner};
        arguments.insert(arguments.end(), more.begin(), more.end());
        return arguments;
    }

    size_t winners() const { return fs::exists(root / "out/trials.jsonl") ? logged(R"("record":"winner")") : 0; }
    bool board_is_clean() const { return fs::is_empty(root / "board"); }

    // Stops a run that has many kernels still to go.
    Ended stop_with(int signal) const {
        const size_t before = winners();
        const pid_t pid = start(tune("many.yaml", {"--budget", "5s"}));
        EXPECT_TRUE(eventually([&] { return winners() > before; }));
        kill(pid, signal);
        return finish(pid);
    }

    std::string runner = R"(env TMPDIR="$PWD/board")";  // Like srun, it passes its arguments on as they are.
};

TEST_F(RunnerTest, TimesTheOldWinnerBesideTheCandidatesAndOnlyWhatIsSelected) {
    const KernelTask task = kernel_tasks(config_from(tiny_config)).at(0);
    write("out/tuned.yaml", tuned_text({{task, task.space().all().at(1)}}));
    write("two.yaml", tiny_config + "  - {name: other, op: max, shape: [1, 2, 4], kernel: global}\n");
    EXPECT_THAT(ok(tune("two.yaml", {"--candidates", "1", "--only", "t*", "--threads", "3"})).out,
                AllOf(HasSubstr("1 not tuned; 1 tuned"), HasSubstr("3 threads")));
    EXPECT_EQ(logged(R"("outcome":"ok")"), 3);
    EXPECT_TRUE(board_is_clean());
}

TEST_F(RunnerTest, ARunnerThatDoesNotWorkIsNamedAndCostsNoWinner) {
    const std::string old = "format: 1\nworkloads: []\n";
    write("out/tuned.yaml", old);
    for (const auto &[broken, message] : {std::pair("./missing", "not found"),
                                          {"true", "did not run `sh`"},
                                          {"env TMPDIR=/no/such/folder", "mktemp"}}) {
        runner = broken;
        EXPECT_THAT(expect_exit(1, tune("many.yaml")).err,
                    AllOf(HasSubstr("the runner " + runner), HasSubstr(message)));
        EXPECT_EQ(read("out/tuned.yaml"), old);
    }
    runner = " ";
    expect_exit(2, tune("many.yaml"));
    expect_exit(2, {command, "tune", "many.yaml", "-o", "out", "--candidates", "1"});
}

TEST_F(RunnerTest, ALostConnectionKeepsWhatHadArrived) {
    write("flaky", R"("$@" | sed -u '/"record":"winner"/{n;q}'; exit 255)");
    runner += " sh flaky";
    const Ended ended = expect_exit(1, tune("many.yaml"));
    EXPECT_THAT(ended.err, HasSubstr("exited with 255"));
    EXPECT_THAT(ended.out, HasSubstr("39 not tuned; 1 tuned"));
    EXPECT_THAT(read("out/tuned.yaml"), HasSubstr("w0"));
    EXPECT_TRUE(board_is_clean());
}

class SshRunnerTest : public RunnerTest {
protected:
    void SetUp() override {
        const std::string unpacked = POOLTUNE_ROOT "/.deps/sshd";
        const std::string prefix = fs::exists(unpacked) ? unpacked : "";
        const std::string sshd = prefix + "/usr/sbin/sshd";
        if (!fs::exists(sshd)) GTEST_SKIP() << "there is no sshd, which scripts/test fetches";
        std::error_code not_root;  // Only root's sshd needs it.
        fs::create_directory("/run/sshd", not_root);
        for (const char *key : {"host_key", "user_key"}) ok({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key});
        const int port = free_port();
        const std::string folder = root;
        write("sshd_config",
              concat("ListenAddress 127.0.0.1:", port, "\nHostKey \"", folder, "/host_key\"\n", "AuthorizedKeysFile \"",
                     folder, "/user_key.pub\"\nSetEnv \"TMPDIR=", folder,
                     "/board\"\nPidFile none\nStrictModes no\nAuthenticationMethods publickey\n", part_paths(prefix)));
        write("known_hosts", "board " + read("host_key.pub"));
        write("ssh_config", concat("Host board\nHostName 127.0.0.1\nPort ", port, "\nHostKeyAlias board\n",
                                   "UserKnownHostsFile known_hosts\nStrictHostKeyChecking yes\nIdentityAgent none\n",
                                   "IdentityFile user_key\nIdentitiesOnly yes\n"));
        write("sshd.log", "");
        server.emplace(Invocation{{sshd, "-D", "-f", root / "sshd_config", "-E", root / "sshd.log"}}, false);
        ASSERT_TRUE(eventually([&] { return !read("sshd.log").empty(); }));
        ASSERT_THAT(read("sshd.log"), HasSubstr("Server listening"));
        runner = "ssh -F ssh_config board";
    }

    // From OpenSSH 9.8 on, sshd runs other programs, which it looks for where they would be installed.
    static std::string part_paths(const std::string &prefix) {
        std::string lines;
        for (const auto &[option, part] :
             {std::pair("SshdSessionPath", "sshd-session"), {"SshdAuthPath", "sshd-auth"}}) {
            const std::string path = concat(prefix, "/usr/lib/openssh/", part);
            if (fs::exists(path)) lines += concat(option, " \"", path, "\"\n");
        }
        return lines;
    }

    static int free_port() {
        const FileDescriptor held(socket(AF_INET, SOCK_STREAM, 0));
        sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
        socklen_t size = sizeof address;
        check_errno(bind(held.get(), reinterpret_cast<sockaddr *>(&address), size), "cannot bind");
        getsockname(held.get(), reinterpret_cast<sockaddr *>(&address), &size);
        return ntohs(address.sin_port);
    }

    std::optional<Child> server;
};

TEST_F(SshRunnerTest, CompilesHereMeasuresThereAndKeepsNamesAsText) {
    std::string config = tiny_config;
    write("odd.yaml", config.replace(config.find("tiny"), 4, R"name("'\"; $(touch board/x)\n\e[31m/é")name"));
    const Ended tuned = ok(tune("odd.yaml", {"--candidates", "1"}));
    EXPECT_THAT(tuned.out, HasSubstr("1 tuned"));
    EXPECT_THAT(tuned.err, AllOf(HasSubstr("[tuning 1/1]"), Not(HasSubstr("\033"))));
    EXPECT_THAT(read("sshd.log"), HasSubstr("Accepted publickey"));
    EXPECT_THAT(ok({command, "bench", "odd.yaml", "--kernels", "out/kernels.so"}).out, HasSubstr(" tuned "));
    EXPECT_TRUE(board_is_clean());

    const std::string log = read("out/trials.jsonl");
    const Ended again = ok(tune("odd.yaml", {"--candidates", "1"}));
    EXPECT_THAT(again.out, HasSubstr("1 unchanged"));
    EXPECT_THAT(again.err, Not(HasSubstr("compiling")));
    EXPECT_EQ(read("out/trials.jsonl"), log);

    write("user_key.pub", read("host_key.pub"));
    EXPECT_THAT(expect_exit(1, tune("odd.yaml", {"--candidates", "1"})).err, HasSubstr("Permission denied"));
}

TEST_F(SshRunnerTest, AStoppedRunLeavesNothingThereAndResumes) {
    EXPECT_EQ(stop_with(SIGKILL).status, 128 + SIGKILL);
    EXPECT_TRUE(eventually([&] { return board_is_clean(); }));
    const Ended ended = stop_with(SIGINT);
    EXPECT_EQ(ended.status, 128 + SIGINT);
    EXPECT_THAT(ended.out, testing::ContainsRegex("[0-9] tuned; [0-9]+ unchanged"));
    EXPECT_TRUE(board_is_clean());
    EXPECT_THAT(read("out/tuned.yaml"), AllOf(HasSubstr("w0"), HasSubstr("w1")));
}

}  // namespace
}  // namespace pooltune::internal
