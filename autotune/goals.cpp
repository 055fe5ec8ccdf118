#include "autotune/goals.h"

#include "autotune/progress.h"
#include "autotune/table.h"
#include "autotune/trial_log.h"

namespace pooltune::internal {

Goals::Goals(const std::vector<KernelTask> &tasks, const CommandOptions &options, const KnownWinners &old_winners) {
    std::map<std::pair<std::string, Pins>, size_t> indices;
    for (const KernelTask &task : tasks) {
        const auto [index, fresh] = indices.emplace(std::pair(task.identity(), task.workload.search), goals_.size());
        if (fresh) goals_.push_back({&task, goal_of_task_.size()});
        goal_of_task_.push_back(index->second);
        Goal &goal = goals_[index->second];
        goal.uses++;
        goal.selected = goal.selected || matches(task.workload, options.only);
        if (!goal.old_winner) goal.old_winner = old_winners.find(task);
        if (goal.old_winner) goal.verdict = {Origin::Kept, {*goal.old_winner}};
    }
    if (!options.shard) return;
    // Each search has the same budget, so dealing them out in turn gives the shards equal work.
    int dealt = 0;
    for (Goal &goal : goals_) {
        if (goal.selected) goal.selected = dealt++ % options.shard->count == options.shard->number - 1;
    }
}

std::vector<Verdict> Goals::verdicts() const {
    std::vector<Verdict> all;
    all.reserve(goal_of_task_.size());
    for (const size_t goal : goal_of_task_) all.push_back(goals_[goal].verdict);
    return all;
}

void conclude(Goals &goals, const RunEnd &end) {
    std::fflush(stdout);
    size_t wrong = 0;
    for (const Goal &goal : goals) wrong += goal.verdict.wrong;
    if (wrong > 0) {
        warn(concat(format_count(wrong, "candidate"),
                    " gave WRONG RESULTS and took no part. That is "
                    "a bug in pooltune: please report it, with the \"wrong\" lines of ",
                    log_name));
    }
    if (end.interrupted) throw Interrupted(*end.interrupted);
    if (!end.failure.empty()) throw std::runtime_error(end.failure);
    refuse_failures(goals.verdicts());
}

}  // namespace pooltune::internal
