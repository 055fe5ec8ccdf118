// pooltune-bench: one Google Benchmark for each workload, layout and pass of a config.
#include <benchmark/benchmark.h>
#include <sys/times.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <iostream>

#include "autotune/config.h"
#include "autotune/files.h"
#include "autotune/kernel_task.h"
#include "autotune/message.h"
#include "bench/onednn.h"
#include "bench/python_peer.h"
#include "bench/summary.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

struct BenchOptions {
    std::string config, kernels, default_kernels, threads, max_target, venv, json;
    std::string conversions = "*-indices";
    std::vector<std::string> peers;
    double seconds = 0.3;
    bool costs = false;
};

void add_options(CLI::App &app, BenchOptions &options) {
    std::vector<std::string> targets(all_targets.size());
    std::ranges::transform(all_targets, targets.begin(), name<Target>);
    std::vector<std::string> peers{"onednn"};
    peers.insert(peers.end(), python_peer_names.begin(), python_peer_names.end());
    app.add_option("config", options.config, "The layers to time")->required();
    app.add_option("--kernels", options.kernels, "A kernels.so from `pooltune tune`");
    app.add_option("--default-kernels", options.default_kernels, "A kernels.so from `pooltune build CONFIG`");
    app.add_option("--venv", options.venv, "A Python environment with bench/peers/requirements.txt installed")
        ->check(CLI::ExistingDirectory);
    app.add_option("--peers", options.peers, "Only these peers, with commas between")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::IsMember(peers));
    app.add_option("--threads", options.threads, "Overrides the config's threads");
    app.add_option("--max-target", options.max_target, "Holds pooltune, oneDNN and PyTorch to this instruction set")
        ->check(CLI::IsMember(targets));
    app.add_option("--seconds", options.seconds, "For each case; a case always gets five rounds")
        ->check(CLI::Range(0.0, 3600.0))
        ->capture_default_str();
    app.add_option("--conversions", options.conversions, "Also time index conversion for the max workloads that match")
        ->capture_default_str();
    app.add_flag("--costs", options.costs, "Instead of peers, time planning, call overhead, NaN and a busy core");
    app.add_option("--json", options.json, "Write the results here, for bench/publish.py");
    app.footer("Google Benchmark's options, such as --benchmark_filter=REGEX and --benchmark_out=FILE, work too.");
}

// Without --peers, all that there are.
std::vector<Peer> start_peers(const BenchOptions &options, int threads, Target target) {
    const auto named = [&](std::string_view peer) { return std::ranges::count(options.peers, peer) > 0; };
    std::vector<Peer> peers;
    if (options.peers.empty() || named("onednn")) {
        if (std::optional<Peer> onednn = start_onednn(threads, target)) peers.push_back(*onednn);
        if (peers.empty() && named("onednn")) throw std::runtime_error("this build has no oneDNN: set dnnl_ROOT");
    }
    for (const std::string_view peer : python_peer_names) {
        if (options.peers.empty() ? options.venv.empty() : !named(peer)) continue;
        if (options.venv.empty()) throw std::runtime_error(concat("the peer ", peer, " needs --venv"));
        peers.push_back(start_python_peer(std::string(peer), options.venv, threads, target));
    }
    return peers;
}

BenchSetup make_setup(const BenchOptions &options, const Config &config) {
    const int threads = options.threads.empty() ? config.threads : parse_threads(options.threads, "--threads");
    const Target target = std::min(from_name<Target>(options.max_target).value_or(host_target()), host_target());
    // So that a bad file fails once and at the start.
    for (const std::string &kernels : {options.kernels, options.default_kernels}) {
        if (!kernels.empty()) make_context(1, target).load(kernels);
    }
    if (!options.json.empty()) append_to_file(options.json, "");
    BenchSetup setup{.kernels = options.kernels,
                     .default_kernels = options.default_kernels,
                     .threads = make_context(threads, target).threads(),
                     .target = target,
                     .cache = config.cold_cache ? Cache::Cold : Cache::Warm,
                     .effort = {.seconds = options.seconds}};
    if (!options.costs) setup.peers = start_peers(options, setup.threads, target);
    return setup;
}

// The CPU time of the whole machine, less that of this process and of the children that it has waited for.
double others_cpu_seconds() {
    std::ifstream stat("/proc/stat");
    std::string label;
    double user = 0, nice = 0, system = 0;
    stat >> label >> user >> nice >> system;
    tms own{};
    times(&own);
    const auto own_ticks = static_cast<double>(own.tms_utime + own.tms_stime + own.tms_cutime + own.tms_cstime);
    return (user + nice + system - own_ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

// The library times one thing at a time, so a case is one iteration that interleaves its contenders itself.
void run_case(benchmark::State &state, MeasuredCase measured, const std::function<void(MeasuredCase &)> &measure,
              BenchResults &results) {
    for ([[maybe_unused]] auto iteration : state) {
        try {
            measure(measured);
        } catch (const std::exception &error) {
            state.SkipWithError(error.what());
            results.failures.push_back(concat(measured.id(), ": ", error.what()));
            break;
        }
        const Comparison &times = measured.times;
        state.SetIterationTime(times.time(times.seconds.contains("tuned") ? "tuned" : "general"));
        state.SetLabel(times.fastest_peer);
        state.counters.insert(times.seconds.begin(), times.seconds.end());
        state.counters.insert(measured.costs.begin(), measured.costs.end());
        results.cases.push_back(measured);
    }
}

std::vector<Job> jobs_of(const Workload &workload, const BenchOptions &options) {
    std::vector<Job> jobs;
    jobs.reserve(workload.passes.size() + 2);
    for (const Pass pass : workload.passes) jobs.push_back({workload.request, pass});
    if (!options.costs && workload.request.op == Op::Max && matches(workload, options.conversions)) {
        jobs.push_back({workload.request, Pass::Forward, Conversion::ToIndices});
        jobs.push_back({workload.request, Pass::Forward, Conversion::FromIndices});
    }
    return jobs;
}

int run_benchmarks(const BenchOptions &options, const std::string &command, std::ostream &tables) {
    Config config = read_config(options.config);
    config.workloads = at_examples(config.workloads);
    const double start = steady_seconds();
    const double others_before = others_cpu_seconds();
    BenchSetup setup = make_setup(options, config);
    benchmark::AddCustomContext("threads", concat(setup.threads));
    benchmark::AddCustomContext("target", std::string(name(setup.target)));
    benchmark::AddCustomContext("cache", std::string(name(setup.cache)));
    for (const Peer &peer : setup.peers) benchmark::AddCustomContext(peer.name, peer.version);

    BenchResults results{printable(command), printable(options.config)};
    const std::function measure = [&](MeasuredCase &measured) {
        if (options.costs) {
            measured.costs = measure_costs(measured.job.request, measured.job.pass, setup);
        } else {
            measured.times = compare_contenders(measured.job, setup);
        }
    };
    for (const Workload &workload : config.workloads) {
        const DataType dtype = workload.request.dtype;
        const std::string label =
            concat(printable(workload.name), dtype == DataType::F32 ? "" : concat(":", name(dtype)));
        for (const Job &job : jobs_of(workload, options)) {
            const MeasuredCase blank{label, job};
            const auto run = [&, blank](benchmark::State &state) { run_case(state, blank, measure, results); };
            benchmark::RegisterBenchmark(blank.id().c_str(), run)
                ->Iterations(1)
                ->UseManualTime()
                ->Unit(benchmark::kMicrosecond);
        }
    }
    const size_t matched = benchmark::RunSpecifiedBenchmarks();
    for (Peer &peer : setup.peers) peer.routes = nullptr;  // Ends their processes.
    results.other_load = std::max(others_cpu_seconds() - others_before, 0.0) / (steady_seconds() - start);
    tables << summary_tables(results, setup);
    if (!options.json.empty()) write_file(options.json, summary_json(results, setup));
    return results.failures.empty() && matched > 0 ? 0 : 1;
}

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) try {
    static CLI::App app("Times pooltune's kernels against other libraries and the streaming floor.", "pooltune-bench");
    pooltune::internal::BenchOptions options;
    add_options(app, options);
    std::string command = app.get_name();
    for (int i = 1; i < argc; i++) command += std::string(" ") + argv[i];
    // The tables would spoil JSON or CSV on standard output.
    const bool formatted = std::any_of(argv, argv + argc, [](std::string_view argument) {
        return argument == "--benchmark_format=json" || argument == "--benchmark_format=csv";
    });
    benchmark::Initialize(&argc, argv, [] { std::cout << app.help(); });
    CLI11_PARSE(app, argc, argv);
    return run_benchmarks(options, command, formatted ? std::cerr : std::cout);
} catch (const std::exception &error) {
    std::cerr << "pooltune-bench: " << error.what() << "\n";
    return 1;
}
