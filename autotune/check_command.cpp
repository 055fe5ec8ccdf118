// pooltune check: validates a config, and says what it means.
#include <fmt/core.h>

#include "autotune/commands.h"
#include "autotune/kernel_task.h"
#include "autotune/table.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

void print_workloads(const Config &config) {
    std::vector<Row> rows{{"workload", "op", "dtype", "layout", "input", "output", "kernels"}};
    for (const Workload &workload : config.workloads) {
        const Problem &problem = workload.problem;
        std::vector<std::string_view> passes;
        for (const Pass pass : workload.passes) passes.push_back(name(pass));
        std::vector<int64_t> output = problem.output_shape();
        for (size_t i = 2; i < output.size() && !workload.request.global; i++) {
            if (workload.request.shape[i] == any_length) output[i] = any_length;
        }
        rows.push_back({printable(workload.name), concat(name(problem.op)), concat(name(problem.dtype)),
                        concat(name(problem.layout)), show_shape(workload.request.shape), show_shape(output),
                        make_view(problem).is_empty() ? "none, since it is empty" : join(passes, ", ")});
        if (workload.request.examples.empty()) continue;
        for (const Workload &fixed : at_examples(std::vector{workload})) {
            rows.push_back({"", "", "", "", show_shape(fixed.request.shape), show_shape(fixed.problem.output_shape()),
                            "(example)"});
        }
    }
    fmt::print("{}", format_table(rows, "lllllll"));
}

std::string cache_modes(const Config &config) {
    const bool cold = is_gpu(config.targets.front()) ? config.cold_gpu_cache : config.cold_cache;
    const bool mixed = is_gpu(config.targets.back()) && config.cold_gpu_cache != cold;
    return concat(cold ? "cold" : "warm", " cache", mixed ? " (cold on GPUs)" : "");
}

void print_space(const KernelTask &task) {
    const Space space = task.space();
    std::vector<Row> rows;
    for (const auto &[knob, values] : space.knob_values()) rows.push_back({"  " + knob, join(values, ", ")});
    rows.push_back({"  (default)", to_string(space.default_schedule())});
    fmt::print("\n{}: {}\n{}", task.label(), format_count(space.all().size(), "schedule"), format_table(rows, "ll"));
}

}  // namespace

int check_command(const CommandOptions &options) {
    const Config config = read_config(options.input);
    const std::vector<KernelTask> tasks = kernel_tasks(config);
    print_workloads(config);
    std::vector<std::string_view> targets;
    for (const Target target : config.targets) targets.push_back(name(target));
    fmt::print("\n{} for {}; threads {}, {}, {:g} s for each kernel\n", format_count(tasks.size(), "kernel"),
               join(targets, ", "), config.threads == 0 ? "auto" : concat(config.threads), cache_modes(config),
               config.budget_seconds);
    if (!options.knobs) return 0;

    for (const KernelTask &task : tasks) print_space(task);
    std::vector<Row> help{{"knob", "meaning"}};
    for (const Knob &knob : all_knobs()) help.push_back({std::string(knob.name), std::string(knob.help)});
    fmt::print("\n{}", format_table(help, "ll"));
    return 0;
}

}  // namespace pooltune::internal
