// pooltune tune: searches for each kernel that has changed since the folder's last run, then builds the winners.
#include <fmt/core.h>
#include <unistd.h>

#include "autotune/builder.h"
#include "autotune/compiled_candidates.h"
#include "autotune/pack.h"
#include "autotune/runner.h"
#include "autotune/save_winners.h"
#include "autotune/table.h"
#include "autotune/tuned_file.h"
#include "autotune/tuner.h"
#include "problem/varying.h"

namespace pooltune::internal {
namespace {

// A kernel that has a winner keeps it, since that may come from a larger machine.
void refuse_what_cannot_fit(Goals &goals) {
    const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
    constexpr double gib = 1 << 30;
    for (const Goal &goal : goals) {
        const auto &[workload, spec] = *goal.task;
        if (!goal.selected || goal.old_winner || is_gpu(spec.target) || !runs(host_target(), spec.target)) continue;
        double bytes = 0;
        for (const Request &size : at_examples(workload.request)) {
            bytes += static_cast<double>(resolve(size).bytes_moved(spec.pass));
        }
        if (bytes <= memory) continue;
        throw BadInput(fmt::format(
            "{}: {}: its tensors take {:.1f} GiB, but this machine has {:.1f} GiB of memory. State a smaller batch, "
            "since the kernel runs at any; or measure elsewhere with --runner; or use `pooltune build`, which times "
            "nothing",
            workload.where, goal.task->label(), bytes / gib, memory / gib));
    }
}

RunEnd tune_here(const CommandOptions &options, const Config &config, const Builder &builder, TrialLog &log,
                 const KnownWinners &old_winners, Goals &goals) {
    refuse_what_cannot_fit(goals);
    bool checked = false;
    Tuner tuner(options, config, log, old_winners, [&](const Goal &goal) {
        if (!std::exchange(checked, true)) builder.check_toolchain();
        return std::make_unique<CompiledCandidates>(*goal.task, builder.objects(), builder.linker());
    });
    const std::optional<Interrupted> interrupted = tuner.run(goals);
    return {tuner.conditions().describe(), interrupted};
}

// It lists the kernels of all shards, so that `merge` can tell which are missing.
void write_shard_manifest(const OutputFolder &folder, const Config &config, const std::vector<KernelTask> &tasks) {
    const fs::path path = folder.root() / shard_name;
    if (fs::exists(path)) read_manifest(path);  // Refuses a file that is not ours.
    replace_file(path, manifest_text(current_pack(config, tasks)));
}

}  // namespace

int tune_command(const CommandOptions &options) {
    const Config config = read_config(options.input, Toolchains(options.cc).host());
    require_match(config, options.only);
    const std::vector<KernelTask> tasks = kernel_tasks(config);
    const Builder builder(options);
    const OutputFolder &folder = builder.folder();
    for (const char *file : {tuned_name, log_name}) folder.protect(options.input, file);

    std::vector<ChosenKernel> winners = read_old_winners(folder.root() / tuned_name);
    TrialLog log(folder.root() / log_name);
    if (options.shard) write_shard_manifest(folder, config, tasks);
    const KnownWinners old_winners(winners);
    Goals goals(tasks, options, old_winners);
    const RunEnd end = options.runner.empty() ? tune_here(options, config, builder, log, old_winners, goals)
                                              : tune_remotely(options, config, folder, log, goals);

    const std::vector<Verdict> verdicts = goals.verdicts();
    // Winners for other targets may have come from another machine, and nothing here could find them again.
    std::erase_if(winners, [&](const ChosenKernel &old) {
        return options.prune || std::ranges::count(config.targets, old.task.spec.target) > 0;
    });
    const size_t others = winners.size();
    for (size_t i = 0; i < tasks.size(); i++) {
        if (verdicts[i].origin != Origin::None) winners.push_back({tasks[i], verdicts[i].winner.schedule});
    }
    save_winners(builder, winners);
    if (!end.interrupted) builder.objects().keep_only(winners);

    fmt::print("{}\nKernels: {}. {}\nWrote {}, {} in {}\n", closing_table(tasks, verdicts), tally(verdicts),
               end.conditions, tuned_name, builder.file_names(), printable(options.output));
    if (others > 0) {
        fmt::print("Kept {} for targets that the config does not list; --prune drops them\n",
                   format_count(others, "kernel"));
    }
    conclude(goals, end);
    return 0;
}

}  // namespace pooltune::internal
