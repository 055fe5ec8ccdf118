// pooltune tune: searches for each kernel that has changed since the folder's last run, then builds the winners.
#include <fmt/core.h>

#include <set>

#include "autotune/builder.h"
#include "autotune/conditions.h"
#include "autotune/interrupt.h"
#include "autotune/process_lab.h"
#include "autotune/progress.h"
#include "autotune/table.h"
#include "autotune/tune_report.h"
#include "autotune/tuned_file.h"
#include "autotune/yaml_file.h"
#include "runtime/thread_pool.h"

namespace pooltune::internal {
namespace {

constexpr const char *tuned_name = "tuned.yaml";
constexpr const char *log_name = "trials.jsonl";

// One search, which serves all the tasks that have its identity and pins.
struct Goal {
    const KernelTask *task;
    bool selected = false;  // By --only.
    std::optional<Schedule> old_winner{};
    Verdict verdict{};
};

std::vector<ChosenKernel> read_old_winners(const fs::path &path) {
    if (!fs::exists(path)) return {};
    try {
        return read_tuned(load_yaml(path), IllegalSchedule::Skip);
    } catch (const BadInput &error) {
        throw BadInput(
            concat(error.what(), "\nTuning would replace that file. Move it away, or choose another folder."));
    }
}

class Tuner {
public:
    Tuner(const CommandOptions &options, const Config &config, const std::vector<KernelTask> &tasks,
          const Builder &builder)
        : options_(options),
          tasks_(tasks),
          builder_(builder),
          conditions_(config, options),
          budget_(options.budget.value_or(config.budget_seconds)),
          log_(builder.folder().root() / log_name) {
        set_goals(read_old_winners(builder.folder().root() / tuned_name));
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
    size_t wrong_candidates() const { return wrong_; }

private:
    void set_goals(const std::vector<ChosenKernel> &old_winners) {
        // A workload keeps its own winner, and one that was renamed finds it by identity.
        std::map<std::string, Schedule> old;
        for (const auto &[task, schedule] : old_winners) {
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
            for (const std::string &key : {task.identity() + task.label(), task.identity()}) {
                if (!goal.old_winner && old.contains(key)) goal.old_winner = old.at(key);
            }
        }
    }

    // Also gives the goal the best verdict that needs no search.
    bool needs_search(Goal &goal) {
        const KernelTask &task = *goal.task;
        const std::optional<Winner> logged = log_.winner(conditions_.key(task), task.spec);
        if (goal.old_winner) goal.verdict = {Origin::Kept, {*goal.old_winner}};
        if (logged && (goal.selected || goal.old_winner.value_or(logged->schedule) == logged->schedule)) {
            goal.verdict = {Origin::Unchanged, *logged};
        }
        if (!goal.selected || (logged && logged->budget >= budget_)) return false;
        if (task.spec.target <= host_target()) return true;
        if (unrunnable_.insert(task.spec.target).second) {
            warn(concat("this CPU cannot run ", name(task.spec.target),
                        ", so those kernels get default schedules, or keep their earlier winners, untimed"));
        }
        settle_untimed(goal);
        return false;
    }

    static void settle_untimed(Goal &goal) {
        const Space space = goal.task->space();
        const bool keep = goal.old_winner && *goal.old_winner != space.default_schedule() &&
                          std::count(space.all().begin(), space.all().end(), *goal.old_winner) > 0;
        goal.verdict =
            keep ? Verdict{Origin::Kept, {*goal.old_winner}} : Verdict{Origin::Untimed, {space.default_schedule()}};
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

    void report(const KernelTask &task, const Trial &trial, Progress &progress) {
        const std::string what = concat(task.label(), " with ", to_string(trial.schedule));
        if (trial.outcome == Outcome::Wrong) {
            wrong_++;
            progress.note(concat("WRONG RESULT from ", what, ": ", printable(trial.detail)));
        } else if (trial.outcome != Outcome::Ok) {
            progress.note(concat("warning: skipped ", what, ": ", trial.detail));
        }
    }

    void search(Goal &goal, Progress &progress) {
        const KernelTask &task = *goal.task;
        std::optional<WorkerClient> worker;
        try {
            worker.emplace(conditions_.setup(task), options_.timeout);
        } catch (const WorkerRefused &refusal) {
            progress.note(concat("warning: cannot time ", task.label(), ": ", refusal.what()));
            settle_untimed(goal);
            return;
        }
        const TrialKey key = conditions_.key(task);
        const std::vector<Trial> earlier = log_.trials(key, task.spec);
        size_t count = earlier.size();
        ProcessLab lab(task, builder_.objects(), builder_.linker(), *worker, [&](const Trial &trial) {
            log_.append(key, task.workload.name, trial);
            report(task, trial, progress);
            progress.show(concat(task.label(), ", ", format_count(++count, "trial")));
        });
        const Space space = task.space();
        Search search(space, lab, {budget_, static_cast<size_t>(available_threads()), earlier, goal.old_winner});
        try {
            const std::optional<Winner> winner = search.run();
            if (winner) log_.append(key, task.workload.name, *winner);
            goal.verdict = winner ? Verdict{Origin::Searched, *winner} : Verdict{Origin::Failed};
            // A broken machine fails every candidate, and must not cost the winners that it cannot judge.
            if (!winner && goal.old_winner && !search.is_wrong(*goal.old_winner)) {
                goal.verdict.winner.schedule = *goal.old_winner;
            }
        } catch (const Interrupted &) {
            if (const auto best = search.best_so_far()) goal.verdict = {Origin::Partial, {*best}};
            throw;
        }
    }

    const CommandOptions &options_;
    const std::vector<KernelTask> &tasks_;
    const Builder &builder_;
    Conditions conditions_;
    double budget_;
    TrialLog log_;
    std::vector<Goal> goals_;
    std::vector<size_t> goal_of_task_;
    std::set<Target> unrunnable_;
    size_t wrong_ = 0;
};

}  // namespace

int tune_command(const CommandOptions &options) {
    const Config config = read_config(options.input);
    require_match(config, options.only);
    const std::vector<KernelTask> tasks = kernel_tasks(config);
    const Builder builder(options);
    for (const char *file : {tuned_name, log_name}) builder.folder().protect(options.input, file);

    Tuner tuner(options, config, tasks, builder);
    std::optional<Interrupted> interrupted;
    try {
        tuner.run();
    } catch (const Interrupted &signal) {
        interrupted = signal;
        warn("interrupted; saving the best so far. The same command resumes.");
    }

    const std::vector<Verdict> verdicts = tuner.verdicts();
    std::vector<ChosenKernel> winners;
    for (size_t i = 0; i < tasks.size(); i++) {
        if (verdicts[i].origin != Origin::None) winners.push_back({tasks[i], verdicts[i].winner.schedule});
    }
    const auto failed =
        std::count_if(verdicts.begin(), verdicts.end(), [](auto &v) { return v.origin == Origin::Failed; });
    replace_file(builder.folder().root() / tuned_name, tuned_text(winners));
    builder.build(winners);
    if (!interrupted) builder.objects().keep_only(winners);

    fmt::print("{}\nKernels: {}. {}\nWrote {}, {} in {}\n", closing_table(tasks, verdicts), tally(verdicts),
               tuner.conditions().describe(), tuned_name, builder.file_names(), printable(options.output));
    std::fflush(stdout);
    if (tuner.wrong_candidates() > 0) {
        warn(concat(format_count(tuner.wrong_candidates(), "candidate"),
                    " gave WRONG RESULTS and took no part. That is "
                    "a bug in pooltune: please report it, with the \"wrong\" lines of ",
                    log_name));
    }
    if (interrupted) throw Interrupted(*interrupted);
    if (failed > 0) throw std::runtime_error(concat("no candidate worked for ", format_count(failed, "kernel")));
    return 0;
}

}  // namespace pooltune::internal
