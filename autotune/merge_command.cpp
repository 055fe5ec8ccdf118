// pooltune merge: takes what packs and shards have logged into a folder of results, and builds all of its winners.
#include <fmt/core.h>

#include "autotune/known_winners.h"
#include "autotune/pack.h"
#include "autotune/save_winners.h"
#include "autotune/searcher.h"
#include "autotune/table.h"
#include "autotune/tuned_file.h"

namespace pooltune::internal {
namespace {

struct Source {
    Pack pack;
    TrialLog log;
};

std::vector<Source> read_sources(const CommandOptions &options) {
    if (!options.logs.empty() && options.inputs.size() > 1) throw BadInput("--log goes with one pack, not several");
    std::vector<Source> sources;
    for (const fs::path folder : options.inputs) {
        const bool shard = fs::exists(folder / shard_name) && !fs::exists(folder / manifest_name);
        const Pack pack = read_manifest(folder / (shard ? shard_name : manifest_name));
        for (const fs::path log : options.logs.empty() ? std::vector{(folder / log_name).string()} : options.logs) {
            // A shard has no log if it was dealt no kernel.
            if (!fs::is_regular_file(log) && !(shard && options.logs.empty())) {
                throw BadInput(concat("there is no file ", printable(log.string()),
                                      ": run the pack's `measure`, and bring back the log that it writes"));
            }
            sources.push_back({pack, TrialLog(log)});
        }
    }
    return sources;
}

// What all the logs say of each distinct task.
struct Findings {
    std::vector<KernelTask> tasks;
    std::vector<std::optional<Winner>> winners;
    std::vector<std::set<Schedule>> wrong;
    std::set<std::string> devices;
};

Findings gather(const std::vector<Source> &sources, const CommandOptions &options) {
    Findings found;
    std::map<std::string, size_t> indices;
    for (const auto &[pack, log] : sources) {
        const Conditions conditions(pack.config, options);
        for (const KernelTask &task : pack.tasks) {
            const auto [index, fresh] = indices.emplace(entry_key(task), found.tasks.size());
            if (fresh) {
                found.tasks.push_back(task);
                found.winners.emplace_back();
                found.wrong.emplace_back();
            }
            TrialKey here = conditions.key(task, "");
            here.generator = pack.generator;
            here.halide = pack.halide;
            const std::vector<TrialKey> keys = log.keys_on_any_machine(here);
            for (const TrialKey &key : keys) {
                for (const Trial &trial : log.trials(key, task.spec)) {
                    if (trial.outcome == Outcome::Wrong) found.wrong[index->second].insert(trial.schedule);
                }
            }
            if (const auto winner = keys.empty() ? std::nullopt : log.winner(keys.back(), task.spec)) {
                found.winners[index->second] = winner;
                found.devices.insert(printable(keys.back().device));
            }
        }
    }
    return found;
}

// With no winner in the logs, a kernel keeps the folder's, or gets the default, unless a log shows that to be wrong.
Verdict unmeasured_verdict(const KernelTask &task, const std::optional<Schedule> &old_winner,
                           const std::set<Schedule> &wrong) {
    const Verdict verdict = old_winner ? Verdict{Origin::Kept, {*old_winner}}
                                       : Verdict{Origin::Unmeasured, {task.space().default_schedule()}};
    return wrong.contains(verdict.winner.schedule) ? Verdict{Origin::Failed} : verdict;
}

}  // namespace

int merge_command(const CommandOptions &options) {
    const std::vector<Source> sources = read_sources(options);
    const Builder builder(options);
    const fs::path &root = builder.folder().root();
    std::vector<ChosenKernel> winners = read_old_winners(root / tuned_name);
    TrialLog log(root / log_name);
    if (!std::ranges::all_of(sources, &Pack::is_current, &Source::pack)) {
        warn("another build of pooltune made the candidates, so the code built now is not the code that was measured");
    }

    const Findings found = gather(sources, options);
    const KnownWinners old_winners(winners);
    std::set<std::string> merged;
    for (const KernelTask &task : found.tasks) merged.insert(entry_key(task));
    std::erase_if(winners, [&](const ChosenKernel &old) { return merged.contains(entry_key(old.task)); });
    const size_t others = winners.size();
    std::vector<Verdict> verdicts;
    for (size_t i = 0; i < found.tasks.size(); i++) {
        const KernelTask &task = found.tasks[i];
        verdicts.push_back(found.winners[i] ? Verdict{Origin::Searched, *found.winners[i]}
                                            : unmeasured_verdict(task, old_winners.find(task), found.wrong[i]));
        winners.push_back({task, verdicts.back().winner.schedule});
    }

    std::vector<const TrialLog *> logs;
    logs.reserve(sources.size());
    for (const Source &source : sources) logs.push_back(&source.log);
    const size_t records = log.absorb(logs);
    save_winners(builder, winners);
    builder.objects().keep_only(winners);
    fmt::print(
        "{}\nKernels: {}, beside {} of the folder. {}\nAdded {} to {}, and wrote {}, {} in {}\n",
        closing_table(found.tasks, verdicts), tally(verdicts), format_count(others, "other"),
        found.devices.empty() ? "Nothing was timed on a real device" : "Measured on " + join(found.devices, "; "),
        format_count(records, "record"), log_name, tuned_name, builder.file_names(), printable(options.output));
    std::fflush(stdout);
    refuse_failures(verdicts);
    return 0;
}

}  // namespace pooltune::internal
