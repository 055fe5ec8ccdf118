// Runs the real command, and other programs, as a user would.
#pragma once

#include <fcntl.h>
#include <sys/wait.h>

#include "tests/autotune/support.h"

namespace pooltune::internal {

using Arguments = std::vector<std::string>;

struct Ended {
    int status;  // As a shell gives it: 128 + n after signal n.
    std::string out, err;
};

// One small kernel, pinned so that the general kernel cannot win and leave nothing to link.
inline const std::string tiny_config = R"(threads: 1
budget: 0s
workloads:
  - {name: tiny, op: max, shape: [1, 16, 8], kernel: 2, stride: 2, layout: channels_last,
     search: {algorithm: separable}}
)";

// Kernels that need no compiling, since their pins leave only the general kernel. Workload i is named wi.
inline std::string general_config(int workloads, int problems) {
    std::string text =
        "threads: 1\nbudget: 0s\ndefaults: {op: avg, kernel: global, search: {algorithm: general}}\n"
        "workloads:\n";
    for (int i = 0; i < workloads; i++) text += concat("  - {name: w", i, ", shape: [1, 2, ", 4 + i % problems, "]}\n");
    return text;
}

class CommandTest : public FolderTest {
protected:
    CommandTest() { write("tiny.yaml", tiny_config); }

    // In `root`. Standard error goes to `terminal` if there is one.
    pid_t start(Arguments arguments, const char *terminal = nullptr) const {
        std::vector<char *> pointers;
        for (std::string &argument : arguments) pointers.push_back(argument.data());
        pointers.push_back(nullptr);
        const pid_t pid = fork();
        if (pid != 0) return pid;
        if (chdir(root.c_str()) != 0) _exit(126);
        signal(SIGINT, SIG_DFL);  // Tests that run in a shell's background inherit it as ignored.
        dup2(creat(concat(getpid(), ".out").c_str(), 0666), STDOUT_FILENO);
        dup2(creat(concat(getpid(), ".err").c_str(), 0666), STDERR_FILENO);
        if (terminal != nullptr) dup2(open(terminal, O_WRONLY | O_NOCTTY), STDERR_FILENO);
        execvp(pointers[0], pointers.data());
        _exit(127);
    }

    Ended finish(pid_t pid) const {
        int status = 0;
        waitpid(pid, &status, 0);
        return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read(concat(pid, ".out")),
                read(concat(pid, ".err"))};
    }

    Ended expect_exit(int status, const Arguments &arguments) const {
        Ended ended = finish(start(arguments));
        EXPECT_EQ(ended.status, status) << join(arguments, " ") << "\n" << ended.out << ended.err;
        return ended;
    }
    Ended ok(const Arguments &arguments) const { return expect_exit(0, arguments); }

    template <class Condition>
    static bool eventually(const Condition &condition) {
        for (int i = 0; i < 6000 && !condition(); i++) usleep(10000);
        return condition();
    }

    static bool is_gone(pid_t pid) {
        std::error_code gone;  // Also for a zombie that nobody has reaped.
        return fs::read_symlink(concat("/proc/", pid, "/exe"), gone).empty();
    }

    size_t logged(const std::string &text) const { return occurrences(read("out/trials.jsonl"), text); }

    std::string command = POOLTUNE_COMMAND;
};

}  // namespace pooltune::internal
