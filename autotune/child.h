// Child processes. They start from an argument list with no shell, without the HL_ variables that change Halide's
// output, and die with this process. Every wait has a deadline and may throw Interrupted.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <stdexcept>
#include <vector>

#include "autotune/files.h"

namespace pooltune::internal {

// Seconds on a clock that never goes back.
double clock_seconds();

// Where the real executable is.
fs::path own_folder();
// One of the tools: there, as in a pack, or else in ../libexec/pooltune. Throws if it is missing.
std::string tool_path(std::string_view tool);

struct Invocation {
    std::vector<std::string> arguments;  // The first is the program, which is looked up in PATH if it has no slash.
    fs::path directory{};                // Empty for the current one.
    std::string name{};                  // For messages. Empty for the program's.
};

// The message says how the child ended, and has the end of what it printed.
class ChildFailed : public std::runtime_error {
public:
    ChildFailed(const std::string &message, bool timed_out) : std::runtime_error(message), timed_out_(timed_out) {}
    bool timed_out() const { return timed_out_; }

private:
    bool timed_out_;
};

class Child {
public:
    // An `interactive` child can be talked to. Any other has no input.
    Child(const Invocation &invocation, bool interactive);
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    // Kills the child and whatever it started.
    ~Child();

    // Whether it has exited with 0. Throws ChildFailed if it ended otherwise, or has run for more than `timeout`.
    bool succeeded(double timeout);
    // Sends a line and returns the line that answers it, or throws ChildFailed.
    std::string ask(const std::string &line, double timeout);
    // The end of what it has printed, on one line.
    std::string printed() const;

    // What a child that has gone does not take is dropped: read_line() then reports how it ended.
    void send(std::string_view bytes, double timeout);
    void end_input();
    // Without its newline. Empty once the child has exited with 0. Throws as succeeded() does.
    std::optional<std::string> read_line(double timeout);

private:
    [[noreturn]] void fail(const std::string &how, bool timed_out) const;
    siginfo_t end_status() const;
    bool exited_well() const;
    bool receive(int wait_ms);
    void check_deadline(double timeout) const;

    std::string program_, received_;
    FileDescriptor socket_, printed_;
    pid_t pid_ = -1;
    double since_ = clock_seconds();
};

// Runs `parallel` at a time, each for at most `timeout`. `finished` gets each one's index, and its failure or null.
void run_children(const std::vector<Invocation> &invocations, size_t parallel, double timeout,
                  const std::function<void(size_t, const ChildFailed *)> &finished);

// Returns Child::printed(), or throws ChildFailed.
std::string run_child(const Invocation &invocation, double timeout);

}  // namespace pooltune::internal
