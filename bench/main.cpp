// pooltune-bench: one Google Benchmark for each workload, layout and pass of a config.
#include <benchmark/benchmark.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "autotune/config.h"
#include "autotune/message.h"
#include "bench/onednn.h"
#include "bench/summary.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

struct BenchOptions {
    std::string config, kernels, threads, max_target;
    double seconds = 0.3;
};

struct BenchResults {
    std::vector<ComparedCase> cases;
    bool failed = false;
};

void add_options(CLI::App &app, BenchOptions &options) {
    const auto targets = names(Target{});
    app.add_option("config", options.config, "The layers to time")->required();
    app.add_option("--kernels", options.kernels, "A kernels.so from `pooltune tune`");
    app.add_option("--threads", options.threads, "Overrides the config's threads");
    app.add_option("--max-target", options.max_target, "Holds pooltune and oneDNN to this instruction set")
        ->check(CLI::IsMember(std::vector<std::string>(targets.begin(), targets.end())));
    app.add_option("--seconds", options.seconds, "For each case; a case always gets five rounds")
        ->check(CLI::Range(0.0, 3600.0))
        ->capture_default_str();
    app.footer("Google Benchmark's options, such as --benchmark_filter=REGEX and --benchmark_out=FILE, work too.");
}

BenchSetup make_setup(const BenchOptions &options, const Config &config) {
    const int threads = options.threads.empty() ? config.threads : parse_threads(options.threads, "--threads");
    const Target target = std::min(from_name<Target>(options.max_target).value_or(host_target()), host_target());
    const pooltune::Context context = make_context(threads, target);
    if (!options.kernels.empty()) context.load(options.kernels);  // So that a bad file fails once, not in every case.
    return {.kernels = options.kernels,
            .threads = context.threads(),
            .target = target,
            .cache = config.cold_cache ? Cache::Cold : Cache::Warm,
            .effort = {.seconds = options.seconds}};
}

// The library times one thing at a time, so a case is one iteration that interleaves its contenders itself.
void run_case(benchmark::State &state, const Workload &workload, Pass pass, const BenchSetup &setup,
              BenchResults &results) {
    for ([[maybe_unused]] auto iteration : state) {
        try {
            const Comparison times = compare_contenders(workload.request, pass, setup);
            state.SetIterationTime(times.tuned.value_or(times.general.value_or(0)));
            state.SetLabel(times.onednn_route);
            for (const auto &[counter, seconds] : {std::pair("tuned", times.tuned),
                                                   {"general", times.general},
                                                   {"onednn", times.onednn},
                                                   {"floor", times.floor}}) {
                if (seconds) state.counters[counter] = *seconds;
            }
            results.cases.push_back({printable(workload.name), workload.request.layout, pass, times});
        } catch (const std::exception &error) {
            state.SkipWithError(error.what());
            results.failed = true;
            break;
        }
    }
}

int run_benchmarks(const BenchOptions &options, std::ostream &tables) {
    const Config config = read_config(options.config);
    const BenchSetup setup = make_setup(options, config);
    const std::string onednn = start_onednn(setup.threads, setup.target);
    benchmark::AddCustomContext("threads", concat(setup.threads));
    benchmark::AddCustomContext("target", std::string(name(setup.target)));
    benchmark::AddCustomContext("cache", std::string(name(setup.cache)));
    benchmark::AddCustomContext("oneDNN", onednn.empty() ? "not in this build" : onednn);

    BenchResults results;
    for (const Workload &workload : config.workloads) {
        for (const Pass pass : workload.passes) {
            const std::string id =
                concat(printable(workload.name), "/", name(workload.request.layout), "/", name(pass));
            const auto run = [&, pass](benchmark::State &state) { run_case(state, workload, pass, setup, results); };
            benchmark::RegisterBenchmark(id.c_str(), run)
                ->Iterations(1)
                ->UseManualTime()
                ->Unit(benchmark::kMicrosecond);
        }
    }
    const size_t matched = benchmark::RunSpecifiedBenchmarks();
    tables << summary_tables(results.cases);
    return results.failed || matched == 0 ? 1 : 0;
}

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) try {
    static CLI::App app("Times pooltune's kernels against oneDNN and the streaming floor.", "pooltune-bench");
    pooltune::internal::BenchOptions options;
    add_options(app, options);
    // The tables would spoil JSON or CSV on standard output.
    const bool formatted = std::any_of(argv, argv + argc, [](std::string_view argument) {
        return argument == "--benchmark_format=json" || argument == "--benchmark_format=csv";
    });
    benchmark::Initialize(&argc, argv, [] { std::cout << app.help(); });
    CLI11_PARSE(app, argc, argv);
    return run_benchmarks(options, formatted ? std::cerr : std::cout);
} catch (const std::exception &error) {
    std::cerr << "pooltune-bench: " << error.what() << "\n";
    return 1;
}
