#include "bench/python_peer.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "autotune/child.h"
#include "autotune/message.h"
#include "problem/text.h"
#include "problem/view.h"

namespace pooltune::internal {
namespace {

using Json = nlohmann::json;

constexpr double reply_seconds = 900;  // torch.compile may have to compile.

// pooltune's tensors are on huge pages and are never unmapped. This gives the same to whatever a peer allocates, so
// that it pays for no page faults where it cannot take a preallocated output.
constexpr const char *allocator_settings =
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x1000000000";

// Every child inherits it, and one uses it at a time.
int tensor_file() {
    static const FileDescriptor file(check_errno(memfd_create("tensors", 0), "cannot make a file for tensors"));
    return file.get();
}

// `move` is pread or pwrite.
void transfer(auto move, std::span<std::byte> bytes, size_t offset) {
    for (size_t done = 0; done < bytes.size();) {
        const long size = move(tensor_file(), bytes.data() + done, bytes.size() - done, offset + done);
        if (check_errno(size, "cannot exchange tensors with a peer") == 0) throw RouteRefused("its result is short");
        done += size;
    }
}

// The fields of Inputs in bench/peers/case.py. Returns the bytes of each.
Json send_inputs(const Job &job, const Operands &operands) {
    std::span<std::byte> x = operands.source, dy, indices;
    if (job.converts()) std::swap(x, indices);
    if (job.request.op == Op::Unpool) indices = operands.saved;
    if (is_backward(job.pass)) {
        dy = operands.source;
        x = operands.result;  // dx has the size of x.
        fill_timing_input(x, resolve(job.request));
    }
    Json sizes = Json::array();
    size_t offset = 0;
    for (const std::span<std::byte> tensor : {x, dy, operands.y, indices}) {
        transfer(pwrite, tensor, offset);
        offset += tensor.size();
        sizes.push_back(tensor.size());
    }
    return sizes;
}

// The fields of Case in bench/peers/case.py.
Json describe_case(const Job &job) {
    const Problem problem = resolve(job.request);
    const auto axes = [&](auto field) {
        std::vector<int64_t> values;
        for (int axis = problem.rank - 1; axis >= 0; axis--)
            values.push_back(std::invoke(field, problem.windows[axis]));
        return values;
    };
    const View view = make_view(problem);  // It knows when two divisors come to the same thing.
    return {{"op", name(problem.op)},
            {"pass_name", job.step()},
            {"dtype", name(problem.dtype)},
            {"channels_last", problem.layout == Layout::ChannelsLast},
            {"x_shape", problem.input_shape()},
            {"y_shape", problem.output_shape()},
            {"kernel", axes(&Window::kernel)},
            {"stride", axes(&Window::stride)},
            {"dilation", axes(&Window::dilation)},
            {"pad_begin", axes(&Window::pad_begin)},
            {"pad_end", axes(&Window::pad_end)},
            {"overflow", axes(&Window::overflow)},
            {"divisor", problem.op == Op::Avg ? name(view.divisor) : ""},
            {"divisor_number", view.divisor_number},
            {"adaptive", problem.op != Op::Unpool && !job.request.output_size.empty()},
            {"uneven", std::ranges::any_of(problem.windows, &Window::adaptive)},
            {"ties", name(problem.ties)},
            {"p", problem.p},
            {"zero_point", problem.zero_point},
            {"indices", name(job.request.indices)},
            {"index_bytes", index_bytes(job.request.index_type)},
            {"position_bytes", position_bytes(problem.taps())}};
}

class PeerProcess {
public:
    explicit PeerProcess(Invocation invocation) : invocation_(std::move(invocation)) { start(); }

    const std::string &version() const { return version_; }

    std::vector<PeerRoute> routes(const Job &job) {
        if (!child_) start();  // So that a crash fails only its own case.
        has_inputs_ = false;
        const Json reply = ask({{"case", describe_case(job)}});
        std::vector<PeerRoute> routes;
        for (const std::string route : reply.at("routes")) {
            routes.push_back({route, [=, this](const Operands &operands) { run(route, job, operands); },
                              [=, this] {
                                  return ask({{"time", route}}).at("seconds").get<double>();
                              }});
        }
        return routes;
    }

private:
    void start() {
        child_.emplace(invocation_, true);
        const Json greeting = exchange(Json::object());
        version_ = printable(greeting.at("version").get<std::string>());
        pid_ = greeting.at("pid");
        stop();
    }

    void run(const std::string &route, const Job &job, const Operands &operands) {
        Json request{{"run", route}};
        if (!std::exchange(has_inputs_, true)) request["inputs"] = send_inputs(job, operands);
        const Json reply = ask(request);
        if (reply.contains("refused")) throw RouteRefused(printable(reply["refused"].get<std::string>()));
        transfer(pread, operands.result, 0);
    }

    Json ask(const Json &request) {
        kill(pid_, SIGCONT);
        Json reply = exchange(request);
        stop();
        return reply;
    }

    Json exchange(const Json &request) {
        try {
            return Json::parse(child_->ask(request.dump(), reply_seconds));
        } catch (const std::exception &) {
            child_.reset();
            throw;
        }
    }

    // Returns once all its threads have stopped, or it has died.
    void stop() const {
        kill(pid_, SIGSTOP);
        siginfo_t status{};
        check_errno(waitid(P_PID, pid_, &status, WSTOPPED | WEXITED | WNOWAIT), "cannot stop a peer");
    }

    Invocation invocation_;
    std::optional<Child> child_;
    pid_t pid_ = -1;
    std::string version_;
    bool has_inputs_ = false;
};

}  // namespace

Peer start_python_peer(const std::string &name, const std::string &venv, int threads, Target target) {
    // torch.compile's cache is keyed by the paths of PyTorch's headers, so each venv should have one spelling.
    const fs::path python = fs::weakly_canonical(venv) / "bin/python";
    Invocation invocation{{"env", allocator_settings, python, POOLTUNE_PEER_SERVER, name, concat("--threads=", threads),
                           concat("--tensors=", tensor_file())}};
    if (target < host_target()) invocation.arguments.push_back(concat("--max-target=", internal::name(target)));
    try {
        const auto process = std::make_shared<PeerProcess>(invocation);
        return {name, process->version(), [process](const Job &job, TimingTensors &) { return process->routes(job); }};
    } catch (const ChildFailed &error) {
        throw std::runtime_error(concat("cannot start the peer ", name, " from ", printable(venv), ": ", error.what()));
    }
}

}  // namespace pooltune::internal
