#include "bench/costs.h"

#include <dlfcn.h>
#include <sched.h>

#include <algorithm>
#include <cmath>

#include "autotune/child.h"
#include "problem/kernel_abi.h"
#include "problem/view.h"

namespace pooltune::internal {
namespace {

constexpr int64_t tiny_bytes = 4096;  // Above this, the kernel's own jitter hides the overhead.
// Several scheduler slices, so that each batch holds its share of stalls and the median does not hide them.
constexpr double busy_batch_seconds = 0.04;

pooltune::Context loaded_context(const BenchSetup &setup, int threads) {
    pooltune::Context context = make_context(threads, setup.target);
    if (!setup.kernels.empty()) context.load(setup.kernels);
    return context;
}

// The kernel that a plan runs, among those of a library that its context has loaded. Null if it is the general one.
const pooltune_kernel *find_built(const BenchSetup &setup, const pooltune::Plan &plan, const View &view, Pass pass) {
    if (!plan.is_tuned(public_pass(pass))) return nullptr;
    void *library = dlopen(fs::absolute(setup.kernels).c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (library == nullptr) throw std::runtime_error("the loaded kernels cannot be opened again");
    const auto entry = reinterpret_cast<const pooltune_kernels *(*)()>(dlsym(library, POOLTUNE_KERNELS_ENTRY));
    dlclose(library);  // The context still holds it.
    const std::string explanation = plan.explain();
    for (const pooltune_kernel &kernel : std::span(entry()->kernels, entry()->count)) {
        const std::string described = std::string(" for ") + kernel.target + " (" + kernel.schedule + ")";
        if (kernel.signature == signature(view) && kernel.pass == name(kernel_pass(view.op, pass)) &&
            kernel.function != nullptr && explanation.find(described) != std::string::npos) {
            return &kernel;
        }
    }
    return nullptr;
}

TimedCall bare_call(const pooltune_kernel &kernel, const View &view, const Operands &operands) {
    static constexpr pooltune_dimension flat{0, max_extent, 1, 0};
    const auto buffer = [](std::span<std::byte> bytes) {
        return pooltune_buffer{0, nullptr, bytes.data(), 0, 0, 1, &flat, nullptr};
    };
    return {.run = [kernel, items = static_cast<int32_t>(view.outer), source = buffer(operands.source),
                    result = buffer(operands.result), saved = buffer(operands.saved), x = buffer(operands.x),
                    y = buffer(operands.y)] {
        kernel.function(&source, &saved, &x, &y, items, 0, kernel.parts, &result, &saved);
    }};
}

void measure_call(const BenchSetup &setup, const pooltune::Plan &plan, const View &view, TimingTensors &tensors,
                  Costs &costs) {
    const Pass pass = tensors.pass();
    const Operands operands = tensors.next();
    std::vector<TimedCall> calls{{.run = [&] { run_pass(plan, pass, operands); }}};
    if (const pooltune_kernel *built = find_built(setup, plan, view, pass)) {
        calls.push_back(bare_call(*built, view, operands));
    }
    const std::vector<RoundSummary> times = time_interleaved(calls, setup.effort);
    costs["call_ns"] = times[0].median * 1e9;
    if (times.size() > 1) costs["overhead_ns"] = (times[0].median - times[1].median) * 1e9;
}

double nan_ratio(const Request &request, const BenchSetup &setup, const pooltune::Plan &plan, TimingTensors &ordinary) {
    TimingTensors nan(request, ordinary.pass(), setup.cache);
    const std::byte *first = nan.next().source.data();
    for (bool more = true; more;) {
        const Operands set = nan.next();
        std::ranges::fill(set.source, std::byte{0xff});  // NaN in every float type.
        more = set.source.data() != first;
    }
    const std::vector<RoundSummary> times =
        time_interleaved(std::array{nan.timed_call(plan), ordinary.timed_call(plan)}, setup.effort);
    return times[0].median / times[1].median;
}

// While it lasts, this thread and the threads that it starts have two CPUs, and a child spins on the second.
class BusyCore {
public:
    BusyCore() {
        check_errno(sched_getaffinity(0, sizeof(allowed_), &allowed_), "cannot read the CPU affinity");
        std::vector<int> cpus;
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            if (CPU_ISSET(cpu, &allowed_)) cpus.push_back(cpu);
        }
        if (cpus.size() < 2) return;
        confine({cpus[1]});
        spinner_.emplace(Invocation{{"sh", "-c", "while :; do :; done"}}, false);
        confine({cpus[0], cpus[1]});
    }
    BusyCore(const BusyCore &) = delete;
    BusyCore &operator=(const BusyCore &) = delete;
    ~BusyCore() { sched_setaffinity(0, sizeof(allowed_), &allowed_); }

    // False with only one CPU. Throws if the child has failed.
    bool spins() { return spinner_ && !spinner_->succeeded(INFINITY); }

private:
    static void confine(std::initializer_list<int> cpus) {
        cpu_set_t set{};
        for (const int cpu : cpus) CPU_SET(cpu, &set);
        check_errno(sched_setaffinity(0, sizeof(set), &set), "cannot set the CPU affinity");
    }

    cpu_set_t allowed_{};
    std::optional<Child> spinner_;
};

double mean_seconds(const TimedCall &call) {
    call.run();
    const double start = steady_seconds();
    double calls = 0;
    // Doubling keeps the clock's own time out of a tiny call's.
    for (int64_t burst = 1; steady_seconds() - start < busy_batch_seconds; burst = std::min<int64_t>(2 * burst, 8)) {
        for (int64_t i = 0; i < burst; i++) call.run();
        calls += static_cast<double>(burst);
    }
    return (steady_seconds() - start) / calls;
}

void measure_busy_core(const Request &request, const BenchSetup &setup, TimingTensors &tensors, Costs &costs) {
    BusyCore busy;
    if (!busy.spins()) return;
    const auto on = [&](int threads) {
        return tensors.timed_call(plan_pass(loaded_context(setup, threads), request, tensors.pass()));
    };
    const std::array calls{on(2), on(1)};
    const std::vector<RoundSummary> times = time_rounds(
        calls.size(), [&](size_t i) { return mean_seconds(calls[i]); }, setup.effort);
    if (busy.spins()) costs["busy_ratio"] = times[0].median / times[1].median;
}

}  // namespace

Costs measure_costs(const Request &request, Pass pass, const BenchSetup &setup) {
    const Problem problem = resolve(request);
    const pooltune::Context context = loaded_context(setup, setup.threads);
    const pooltune::Plan plan = plan_pass(context, request, pass);
    TimingTensors tensors(request, pass, setup.cache);
    Costs costs;

    const std::array planning{TimedCall{.run = [&, stated = public_problem(request)] { context.plan(stated); }}};
    costs["plan_us"] = time_interleaved(planning, {.min_rounds = 15}).front().median * 1e6;
    if (problem.bytes_moved(pass) <= tiny_bytes) measure_call(setup, plan, make_view(problem, pass), tensors, costs);
    if (!is_integer(request.dtype)) costs["nan_ratio"] = nan_ratio(request, setup, plan, tensors);
    measure_busy_core(request, setup, tensors, costs);
    return costs;
}

}  // namespace pooltune::internal
