// The distinct searches that a list of tasks needs.
#pragma once

#include "autotune/commands.h"
#include "autotune/interrupt.h"
#include "autotune/known_winners.h"
#include "autotune/tune_report.h"

namespace pooltune::internal {

// One search, which serves all the tasks that have its identity and pins.
struct Goal {
    const KernelTask *task;  // The first of them,
    size_t index;            // and its place among all tasks.
    size_t uses = 0;         // How many they are.
    bool selected = false;   // By --only and --shard.
    std::optional<Schedule> old_winner{};
    Verdict verdict{};  // The best that is known. At first that is the old winner.
};

class Goals {
public:
    // `tasks` must outlive this.
    Goals(const std::vector<KernelTask> &tasks, const CommandOptions &options, const KnownWinners &old_winners);

    auto begin() { return goals_.begin(); }
    auto end() { return goals_.end(); }
    // One for each task.
    std::vector<Verdict> verdicts() const;

private:
    std::vector<Goal> goals_;
    std::vector<size_t> goal_of_task_;
};

// How the work on some goals ended.
struct RunEnd {
    std::string conditions;  // For people.
    std::optional<Interrupted> interrupted{};
    std::string failure{};  // If set, why some were not timed. The others' verdicts are good.
};

// A command's last step, once its results are saved and printed. Throws unless all went well.
void conclude(Goals &goals, const RunEnd &end);

}  // namespace pooltune::internal
