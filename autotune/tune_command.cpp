// pooltune tune: searches for each kernel that has changed since the folder's last run, then builds the winners.
#include <fmt/core.h>

#include <set>

#include "autotune/builder.h"
#include "autotune/compiled_candidates.h"
#include "autotune/conditions.h"
#include "autotune/interrupt.h"
#include "autotune/progress.h"
#include "autotune/searcher.h"
#include "autotune/table.h"
#include "autotune/tune_report.h"
#include "autotune/tuned_file.h"
#include "runtime/thread_pool.h"

namespace pooltune::internal {
namespace {

// One search, which serves all the tasks that have its identity and pins.
struct Goal {
    const KernelTask *task;
    bool selected = false;  // By --only.
    std::optional<Schedule> old_winner{};
    Verdict verdict{};
};

class Tuner {
public:
    Tuner(const CommandOptions &options, const Config &config, const std::vector<KernelTask> &tasks,
          const std::vector<ChosenKernel> &old_winners, const Builder &builder)
        : options_(options),
          tasks_(tasks),
          builder_(builder),
          conditions_(config, options),
          budget_(options.budget.value_or(config.budget_seconds)),
          log_(builder.folder().root() / log_name),
          searcher_(conditions_, log_, options.timeout) {
        set_goals(old_winners);
    }

    // If it throws, verdicts() still has the best that is known.
    void run() {
        std::vector<Goal *> pending;
        for (Goal &goal : goals_) {
            if (needs_search(goal)) pending.push_back(&goal);
        }
        if (!pending.empty()) builder_.check_toolchain();
        Progress progress("tuning", pending.size(), budget_);
        explain_changes(pending, progress);
        for (Goal *goal : pending) {
            progress.show(goal->task->label());
            search(*goal, progress);
            progress.advance(concat(goal->task->label(), ": ", summary(goal->verdict)));
        }
    }

    std::vector<Verdict> verdicts() const {
        std::vector<Verdict> all;
        for (const size_t goal : goal_of_task_) all.push_back(goals_[goal].verdict);
        return all;
    }

    const Conditions &conditions() const { return conditions_; }
    const Searcher &searcher() const { return searcher_; }

private:
    void set_goals(const std::vector<ChosenKernel> &old_winners) {
        // A workload keeps its own winner, and one that was renamed or has another batch size finds it too.
        std::map<std::string, Schedule> old;
        for (const auto &[task, schedule] : old_winners) {
            if (!task.spec.view.varies()) old.emplace(task.identity_at_any_batch(), schedule);
            old.emplace(task.identity(), schedule);
            old.emplace(task.identity() + task.label(), schedule);
        }
        std::map<std::pair<std::string, Pins>, size_t> indices;
        for (const KernelTask &task : tasks_) {
            const auto [index, fresh] =
                indices.emplace(std::pair(task.identity(), task.workload.search), goals_.size());
            if (fresh) goals_.push_back({&task});
            goal_of_task_.push_back(index->second);
            Goal &goal = goals_[index->second];
            goal.selected = goal.selected || matches(task.workload, options_.only);
            for (const std::string &key :
                 {task.identity() + task.label(), task.identity(), task.identity_at_any_batch()}) {
                if (!goal.old_winner && old.contains(key)) goal.old_winner = old.at(key);
            }
            if (goal.old_winner) goal.verdict = {Origin::Kept, {*goal.old_winner}};
        }
    }

    // Also gives the goal the best verdict that needs no search.
    bool needs_search(Goal &goal) {
        const KernelTask &task = *goal.task;
        const std::optional<Winner> logged = log_.winner(conditions_.key(task), task.spec);
        if (logged && (goal.selected || goal.old_winner.value_or(logged->schedule) == logged->schedule)) {
            goal.verdict = {Origin::Unchanged, *logged};
        }
        if (!goal.selected || (logged && logged->budget >= budget_)) return false;
        const std::string &lacking = conditions_.device(task.spec.target).lacking;
        if (lacking.empty()) return true;
        if (unrunnable_.insert(task.spec.target).second) {
            warn(lacking + ", so those kernels get default schedules, or keep their earlier winners, untimed");
        }
        goal.verdict = untimed_verdict(task, goal.old_winner);
        return false;
    }

    void explain_changes(const std::vector<Goal *> &pending, Progress &progress) const {
        std::map<std::string, size_t> counts;
        for (const Goal *goal : pending) {
            const bool same_search = goal->verdict.origin == Origin::Unchanged;
            const std::string changed = same_search ? "budget" : join(log_.changes(conditions_.key(*goal->task)), ", ");
            if (!changed.empty()) counts[changed]++;
        }
        for (const auto &[changed, count] : counts) {
            progress.note(concat("Tuning ", format_count(count, "kernel"), " again: ", changed, " changed"));
        }
    }

    void search(Goal &goal, Progress &progress) {
        CompiledCandidates candidates(*goal.task, builder_.objects(), builder_.linker());
        const SearchOptions limits{
            .budget = budget_, .batch = static_cast<size_t>(available_threads()), .seed = goal.old_winner};
        searcher_.search(*goal.task, candidates, limits, progress, goal.verdict);
    }

    const CommandOptions &options_;
    const std::vector<KernelTask> &tasks_;
    const Builder &builder_;
    Conditions conditions_;
    double budget_;
    TrialLog log_;
    Searcher searcher_;
    std::vector<Goal> goals_;
    std::vector<size_t> goal_of_task_;
    std::set<Target> unrunnable_;
};

}  // namespace

int tune_command(const CommandOptions &options) {
    const Config config = read_config(options.input);
    require_match(config, options.only);
    const std::vector<KernelTask> tasks = kernel_tasks(config);
    const Builder builder(options);
    for (const char *file : {tuned_name, log_name}) builder.folder().protect(options.input, file);

    std::vector<ChosenKernel> winners = read_old_winners(builder.folder().root() / tuned_name);
    Tuner tuner(options, config, tasks, winners, builder);
    std::optional<Interrupted> interrupted;
    try {
        tuner.run();
    } catch (const Interrupted &signal) {
        interrupted = signal;
        warn("interrupted; saving the best so far. The same command resumes.");
    }

    const std::vector<Verdict> verdicts = tuner.verdicts();
    // Winners for other targets may have come from another machine, and nothing here could find them again.
    std::erase_if(winners, [&](const ChosenKernel &old) {
        return options.prune || std::ranges::count(config.targets, old.task.spec.target) > 0;
    });
    const size_t others = winners.size();
    for (size_t i = 0; i < tasks.size(); i++) {
        if (verdicts[i].origin != Origin::None) winners.push_back({tasks[i], verdicts[i].winner.schedule});
    }
    replace_file(builder.folder().root() / tuned_name, tuned_text(winners));
    builder.build(winners);
    if (!interrupted) builder.objects().keep_only(winners);

    fmt::print("{}\nKernels: {}. {}\nWrote {}, {} in {}\n", closing_table(tasks, verdicts), tally(verdicts),
               tuner.conditions().describe(), tuned_name, builder.file_names(), printable(options.output));
    if (others > 0) {
        fmt::print("Kept {} for targets that the config does not list; --prune drops them\n",
                   format_count(others, "kernel"));
    }
    std::fflush(stdout);
    tuner.searcher().warn_of_wrong_results();
    if (interrupted) throw Interrupted(*interrupted);
    refuse_failures(verdicts);
    return 0;
}

}  // namespace pooltune::internal
