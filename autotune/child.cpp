#include "autotune/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <map>

#include "autotune/interrupt.h"
#include "autotune/message.h"

namespace pooltune::internal {
namespace {

constexpr int exit_poll_ms = 2;
// Long, so that waiting does not disturb a timing. A reply or a signal ends the wait early.
constexpr int reply_poll_ms = 250;

[[noreturn]] void become(const Invocation &invocation, pid_t parent, int input, int output, int errors) {
    // In a group of its own, a terminal's Ctrl-C reaches only the parent, and one kill reaches a compiler's children.
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(127);
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    // When memory runs out, the kernel is to kill a candidate, and neither the search nor the user's other programs.
    if (const int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC); score >= 0) dprintf(score, "1000");
    // Outside the terminal's group, asking for a password would stop the child for ever. With no terminal it fails.
    if (const int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC); terminal >= 0) ioctl(terminal, TIOCNOTTY);
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);

    std::vector<char *> arguments;
    for (const std::string &argument : invocation.arguments) arguments.push_back(const_cast<char *>(argument.c_str()));
    arguments.push_back(nullptr);
    std::vector<char *> environment;
    for (char **variable = environ; *variable != nullptr; variable++) {
        if (!std::string_view(*variable).starts_with("HL_")) environment.push_back(*variable);
    }
    environment.push_back(nullptr);
    if (invocation.directory.empty() || chdir(invocation.directory.c_str()) == 0) {
        execvpe(arguments[0], arguments.data(), environment.data());
    }
    dprintf(STDERR_FILENO, "cannot start it: %s", std::strerror(errno));
    _exit(127);
}

}  // namespace

double clock_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

fs::path own_folder() {
    return fs::read_symlink("/proc/self/exe").parent_path();
}

std::string tool_path(std::string_view tool) {
    const fs::path beside = own_folder() / tool;
    const fs::path path = fs::exists(beside) ? beside : own_folder().parent_path() / "libexec/pooltune" / tool;
    const std::string action = "pooltune's installation is incomplete: cannot run " + printable(path.string());
    check_errno(access(path.c_str(), X_OK), action);
    return path;
}

Child::Child(const Invocation &invocation, bool interactive)
    : program_(invocation.name.empty() ? fs::path(invocation.arguments.at(0)).filename().string() : invocation.name),
      printed_(check_errno(memfd_create("printed", MFD_CLOEXEC), "cannot hold a child's messages")) {
    // Unlike a pipe, a socket can be written to with no SIGPIPE once the child has died.
    std::array<int, 2> ends{};
    check_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot connect to a child");
    socket_ = FileDescriptor(ends[0]);
    const FileDescriptor theirs(ends[1]);
    if (!interactive) end_input();

    const pid_t parent = getpid();
    pid_ = static_cast<pid_t>(check_errno(fork(), "cannot start a child"));
    if (pid_ == 0) become(invocation, parent, theirs.get(), (interactive ? theirs : printed_).get(), printed_.get());
    setpgid(pid_, pid_);  // Whichever of the two runs first.
}

Child::~Child() {
    kill(-pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

std::string Child::printed() const {
    std::string text(1000, '\0');
    const off_t start = std::max<off_t>(lseek(printed_.get(), 0, SEEK_END) - std::ssize(text), 0);
    text.resize(std::max<ssize_t>(pread(printed_.get(), text.data(), text.size(), start), 0));
    std::replace(text.begin(), text.end(), '\n', ' ');
    text.erase(text.find_last_not_of(' ') + 1);
    return text;
}

void Child::fail(const std::string &how, bool timed_out) const {
    const std::string text = printed();
    throw ChildFailed(fmt::format("{} {}{}", printable(program_), how, text.empty() ? "" : ": " + printable(text)),
                      timed_out);
}

// The child is left unreaped, so that its number still names its group when the destructor kills that.
siginfo_t Child::end_status() const {
    siginfo_t status{};
    check_errno(waitid(P_PID, pid_, &status, WEXITED | WNOHANG | WNOWAIT), "cannot wait for a child");
    return status;
}

bool Child::exited_well() const {
    const siginfo_t status = end_status();
    if (status.si_pid == 0) return false;
    if (status.si_code != CLD_EXITED) fail(fmt::format("was killed ({})", strsignal(status.si_status)), false);
    if (status.si_status != 0) fail(fmt::format("exited with {}", status.si_status), false);
    return true;
}

void Child::check_deadline(double timeout) const {
    if (clock_seconds() - since_ > timeout) fail(fmt::format("did not finish within {:.4g} s", timeout), true);
}

bool Child::succeeded(double timeout) {
    check_interrupt();
    if (exited_well()) return true;
    check_deadline(timeout);
    return false;
}

void Child::send(std::string_view bytes, double timeout) {
    since_ = clock_seconds();
    while (!bytes.empty()) {
        check_interrupt();
        const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent >= 0) {
            bytes.remove_prefix(sent);
            continue;
        }
        if ((errno != EAGAIN && errno != EINTR) || end_status().si_pid != 0) return;
        pollfd waiting{socket_.get(), POLLOUT, 0};
        poll(&waiting, 1, reply_poll_ms);
        check_deadline(timeout);
    }
}

void Child::end_input() {
    shutdown(socket_.get(), SHUT_WR);
}

// Whether anything came.
bool Child::receive(int wait_ms) {
    pollfd waiting{socket_.get(), POLLIN, 0};
    if (poll(&waiting, 1, wait_ms) <= 0) return false;
    std::array<char, 4096> block{};
    const ssize_t size = read(socket_.get(), block.data(), block.size());
    if (size > 0) received_.append(block.data(), size);
    if (size <= 0) poll(nullptr, 0, exit_poll_ms);
    return size > 0;
}

std::optional<std::string> Child::read_line(double timeout) {
    since_ = clock_seconds();
    size_t end = 0;
    while ((end = received_.find('\n')) == std::string::npos) {
        check_interrupt();
        check_deadline(timeout);
        // What it wrote just before it ended still counts.
        if (!receive(reply_poll_ms) && end_status().si_pid != 0 && !receive(0) && exited_well()) return std::nullopt;
    }
    std::string line = received_.substr(0, end);
    received_.erase(0, end + 1);
    return line;
}

std::string Child::ask(const std::string &line, double timeout) {
    send(line + "\n", timeout);
    const std::optional<std::string> reply = read_line(timeout);
    if (!reply) fail("exited without answering", false);
    return *reply + "\n";
}

void run_children(const std::vector<Invocation> &invocations, size_t parallel, double timeout,
                  const std::function<void(size_t, const ChildFailed *)> &finished) {
    std::map<size_t, Child> running;
    for (size_t next = 0; next < invocations.size() || !running.empty();) {
        for (; next < invocations.size() && running.size() < parallel; next++) {
            running.try_emplace(next, invocations[next], false);
        }
        poll(nullptr, 0, exit_poll_ms);
        for (auto child = running.begin(); child != running.end();) {
            std::optional<ChildFailed> failure;
            try {
                if (!child->second.succeeded(timeout)) {
                    ++child;
                    continue;
                }
            } catch (const ChildFailed &error) {
                failure = error;
            }
            const size_t index = child->first;
            child = running.erase(child);
            finished(index, failure ? &*failure : nullptr);
        }
    }
}

std::string run_child(const Invocation &invocation, double timeout) {
    Child child(invocation, false);
    while (!child.succeeded(timeout)) poll(nullptr, 0, exit_poll_ms);
    return child.printed();
}

}  // namespace pooltune::internal
