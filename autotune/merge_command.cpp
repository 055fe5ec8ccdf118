// pooltune merge: takes what a pack's `measure` logged into a folder of results, and builds all of its winners.
#include <fmt/core.h>

#include "autotune/builder.h"
#include "autotune/pack.h"
#include "autotune/searcher.h"
#include "autotune/table.h"
#include "autotune/tuned_file.h"

namespace pooltune::internal {
namespace {

// With no winner in the log, a kernel keeps the folder's, or gets the default, unless the log shows that to be wrong.
Verdict unmeasured_verdict(const KernelTask &task, const std::optional<Schedule> &old_winner, const TrialLog &log,
                           const std::vector<TrialKey> &keys) {
    Verdict verdict = old_winner ? Verdict{Origin::Kept, {*old_winner}}
                                 : Verdict{Origin::Unmeasured, {task.space().default_schedule()}};
    for (const TrialKey &key : keys) {
        for (const Trial &trial : log.trials(key, task.spec)) {
            if (trial.outcome == Outcome::Wrong && trial.schedule == verdict.winner.schedule) return {Origin::Failed};
        }
    }
    return verdict;
}

}  // namespace

int merge_command(const CommandOptions &options) {
    const Pack pack = read_pack(options.input);
    const fs::path log_path = options.log.empty() ? fs::path(options.input) / log_name : fs::path(options.log);
    if (!fs::is_regular_file(log_path)) {
        throw BadInput(concat("there is no file ", printable(log_path.string()),
                              ": run the pack's `measure`, and bring back the log that it writes"));
    }
    const TrialLog measured(log_path);
    const Builder builder(options);
    const fs::path &root = builder.folder().root();
    std::vector<ChosenKernel> winners = read_old_winners(root / tuned_name);
    TrialLog log(root / log_name);
    builder.check_toolchain();
    if (!pack.is_current()) {
        warn("another build of pooltune made the pack, so the code built now is not the code that was measured");
    }

    const auto slot = [](const KernelTask &task) { return task.identity() + task.label(); };
    std::map<std::string, size_t> slots;
    for (size_t i = 0; i < winners.size(); i++) slots.emplace(slot(winners[i].task), i);
    const Conditions conditions(pack.config, options);
    std::vector<Verdict> verdicts;
    std::set<std::string> devices;
    for (const KernelTask &task : pack.tasks) {
        TrialKey key = conditions.key(task, "");
        key.generator = pack.generator;
        key.halide = pack.halide;
        const std::vector<TrialKey> keys = measured.keys_on_any_machine(key);
        const auto [place, fresh] = slots.emplace(slot(task), winners.size());
        const auto old_winner = fresh ? std::nullopt : std::optional(winners[place->second].schedule);
        const auto winner = keys.empty() ? std::nullopt : measured.winner(keys.back(), task.spec);
        if (winner) devices.insert(printable(keys.back().device));
        verdicts.push_back(winner ? Verdict{Origin::Searched, *winner}
                                  : unmeasured_verdict(task, old_winner, measured, keys));
        if (fresh) winners.push_back({task, {}});
        winners[place->second].schedule = verdicts.back().winner.schedule;
    }

    const size_t records = log.absorb(measured);
    replace_file(root / tuned_name, tuned_text(winners));
    builder.build(winners);
    builder.objects().keep_only(winners);
    fmt::print("{}\nKernels: {}, beside {} of the folder. {}\nAdded {} to {}, and wrote {}, {} in {}\n",
               closing_table(pack.tasks, verdicts), tally(verdicts),
               format_count(winners.size() - pack.tasks.size(), "other"),
               devices.empty() ? "Nothing was timed on a real device" : "Measured on " + join(devices, "; "),
               format_count(records, "record"), log_name, tuned_name, builder.file_names(), printable(options.output));
    std::fflush(stdout);
    refuse_failures(verdicts);
    return 0;
}

}  // namespace pooltune::internal
