// A test that includes this defines WORKER as the path of pooltune-worker.
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "measure/protocol.h"

namespace pooltune::internal {

// A worker at the far end of two pipes.
class WorkerProcess {
public:
    WorkerProcess() {
        std::array<int, 2> requests{};
        std::array<int, 2> replies{};
        if (pipe2(requests.data(), O_CLOEXEC) != 0 || pipe2(replies.data(), O_CLOEXEC) != 0)
            throw std::runtime_error("cannot make a pipe");
        pid_ = fork();
        if (pid_ == 0) {
            dup2(requests[0], STDIN_FILENO);
            dup2(replies[1], STDOUT_FILENO);
            execl(WORKER, WORKER, nullptr);
            _exit(127);
        }
        close(requests[0]);
        close(replies[1]);
        to_ = fdopen(requests[1], "w");
        from_ = fdopen(replies[0], "r");
    }
    WorkerProcess(const WorkerProcess &) = delete;
    WorkerProcess &operator=(const WorkerProcess &) = delete;
    ~WorkerProcess() {
        std::fclose(to_);
        std::fclose(from_);
        if (pid_ == 0) return;
        EXPECT_EQ(wait(), 0) << "it should exit cleanly when its input ends";
    }

    WorkerReply ask(const nlohmann::json &message) {
        std::fprintf(to_, "%s\n", message.dump().c_str());
        std::fflush(to_);
        std::array<char, 4096> line{};
        return nlohmann::json::parse(std::fgets(line.data(), line.size(), from_) == nullptr ? "" : line.data());
    }
    int wait() {
        int status = -1;
        waitpid(std::exchange(pid_, 0), &status, 0);
        return status;
    }

private:
    pid_t pid_;
    FILE *to_, *from_;
};

}  // namespace pooltune::internal
