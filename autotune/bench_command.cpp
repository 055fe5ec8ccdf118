// pooltune bench: verifies and times what the runtime would run here, beside the general kernel and the floor.
#include <fmt/core.h>

#include "autotune/conditions.h"
#include "autotune/progress.h"
#include "autotune/table.h"
#include "autotune/worker_client.h"

namespace pooltune::internal {
namespace {

constexpr int bench_rounds = 11;
constexpr double bench_seconds = 0.25;

struct BenchResult {
    KernelTask task;
    std::string error{};  // If set, nothing was timed.
    Measurement chosen{}, general{}, floor{};

    int64_t bytes() const { return task.workload.problem.bytes_moved(task.spec.pass); }
};

BenchResult bench(const KernelTask &task, const Conditions &conditions, const CommandOptions &options) {
    std::vector<Contender> contenders{{ContenderKind::General}};
    if (!options.kernels.empty()) contenders.insert(contenders.begin(), {ContenderKind::Loaded, options.kernels});
    const TargetDevice &device = conditions.device(task.spec.target);
    if (!device.lacking.empty()) return {task, device.lacking};
    try {
        WorkerClient worker(conditions.setup(task), options.timeout);
        const std::vector<Measurement> checks = worker.ask({Operation::Verify, contenders});
        for (const Measurement &verified : checks) {
            if (!verified.mismatch.empty()) return {task, "wrong result: " + printable(verified.mismatch)};
        }
        if (is_stand_in(device.name)) return {task, "", checks.front()};
        contenders.push_back({ContenderKind::Floor});
        const std::vector<Measurement> timed = worker.ask({Operation::Time, contenders, bench_rounds, bench_seconds});
        return {task, "", timed.front(), timed[timed.size() - 2], timed.back()};
    } catch (const ChildFailed &failure) {
        return {task, failure.what()};
    } catch (const WorkerRefused &refusal) {
        return {task, refusal.what()};
    }
}

// Loads the file for one tiny problem, so that a file that cannot be loaded is one error and not one for each kernel.
void check_loads(const CommandOptions &options) {
    const Request tiny{.shape = {1, 1, 1}, .global = true};
    try {
        WorkerClient({tiny}, options.timeout).ask({Operation::Verify, {{ContenderKind::Loaded, options.kernels}}});
    } catch (const WorkerRefused &refusal) {
        throw BadInput(refusal.what());
    }
}

std::string as_table(const std::vector<BenchResult> &results, const Conditions &conditions) {
    std::vector<Row> rows{
        {"workload", "layout", "pass", "kernel", "time", "GB/s", "general", "gain", "floor", "x floor"}};
    for (const BenchResult &result : results) {
        const auto &[workload, spec] = result.task;
        const double seconds = result.chosen.median;
        const char *kind = result.chosen.tuned ? "tuned" : "general";
        rows.push_back({printable(workload.name), concat(name(workload.request.layout)), concat(name(spec.pass)),
                        result.error.empty() ? kind : "FAILED", format_time(seconds),
                        format_bandwidth(result.bytes(), seconds), format_time(result.general.median),
                        format_ratio(result.general.median, seconds), format_time(result.floor.median),
                        format_ratio(seconds, result.floor.median)});
    }
    std::string alignment = "llllrrrrrr";
    if (std::any_of(results.begin(), results.end(), [](auto &result) { return is_gpu(result.task.spec.target); })) {
        alignment.insert(0, "l");
        for (size_t i = 0; i < rows.size(); i++) {
            rows[i].emplace(rows[i].begin() + 3, i == 0 ? "target" : name(results[i - 1].task.spec.target));
        }
    }
    return concat(format_table(rows, alignment), "\n", conditions.describe(), "\n");
}

std::string as_json(const std::vector<BenchResult> &results, const Conditions &conditions, Target first) {
    nlohmann::json kernels = nlohmann::json::array();
    for (const BenchResult &result : results) {
        const auto &[workload, spec] = result.task;
        nlohmann::json &entry = kernels.emplace_back();
        entry["workload"] = workload.name;
        entry["dtype"] = workload.request.dtype;
        entry["layout"] = workload.request.layout;
        entry["pass"] = spec.pass;
        entry["target"] = spec.target;
        entry["device"] = conditions.device(spec.target).name;
        entry["cache"] = conditions.cache(spec.target);
        entry["bytes"] = result.bytes();
        entry["verified"] = result.error.empty();
        if (!result.error.empty()) {
            entry["error"] = result.error;
            continue;
        }
        entry["tuned"] = result.chosen.tuned;
        entry["seconds"] = result.chosen.median;
        entry["spread"] = result.chosen.spread;
        entry["general_seconds"] = result.general.median;
        entry["floor_seconds"] = result.floor.median;
    }
    const nlohmann::json report{{"format", 1},
                                {"device", conditions.device(first).name},
                                {"target", first},
                                {"threads", conditions.threads(first)},
                                {"cache", conditions.cache(first)},
                                {"kernels", kernels}};
    return report.dump(2, ' ', true) + "\n";
}

}  // namespace

int bench_command(const CommandOptions &options) {
    Config config = read_config(options.input);
    require_match(config, options.only);
    // The runtime picks its own CPU target, and knows nothing of pins.
    if (std::erase_if(config.targets, std::not_fn(is_gpu)) > 0) {
        config.targets.insert(config.targets.begin(), host_target());
    }
    for (Workload &workload : config.workloads) workload.search.clear();
    std::erase_if(config.workloads, [&](const Workload &workload) { return !matches(workload, options.only); });
    config.workloads = at_examples(config.workloads);
    const std::vector<KernelTask> tasks = kernel_tasks(config);
    const Conditions conditions(config, options);
    if (!options.kernels.empty()) check_loads(options);

    std::vector<BenchResult> results;
    bool failed = false;
    {
        Progress progress("timing", tasks.size());
        for (const KernelTask &task : tasks) {
            progress.show(task.label());
            const BenchResult &result = results.emplace_back(bench(task, conditions, options));
            if (!result.error.empty()) progress.note(concat("error: ", task.label(), ": ", result.error));
            failed = failed || !result.error.empty();
            progress.advance(concat(task.label(), ": ", format_time(result.chosen.median)));
        }
    }
    fmt::print("{}",
               options.json ? as_json(results, conditions, config.targets.front()) : as_table(results, conditions));
    return failed ? 1 : 0;
}

}  // namespace pooltune::internal
