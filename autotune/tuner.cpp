#include "autotune/tuner.h"

#include <csignal>

#include "autotune/table.h"
#include "autotune/time_shares.h"

namespace pooltune::internal {
namespace {

constexpr double endless_budget = 1e9;  // The log's JSON has no infinity.
constexpr double planned_part = 0.95;   // Of a time limit, so that the last search can run over.

bool is_timed(const Verdict &verdict) {
    return verdict.origin == Origin::Searched || verdict.origin == Origin::Unchanged;
}

}  // namespace

Tuner::Tuner(const CommandOptions &options, const Config &config, TrialLog &log, KnownWinners known, Supply supply)
    : options_(options),
      conditions_(config, options),
      budget_(options.exhaustive ? endless_budget : options.budget.value_or(config.budget_seconds)),
      log_(log),
      known_(std::move(known)),
      supply_(std::move(supply)),
      searcher_(conditions_, log, options, budget_) {}

// Also gives the goal the best verdict that needs no search.
bool Tuner::needs_search(Goal &goal) {
    const KernelTask &task = *goal.task;
    const std::optional<Winner> logged = log_.winner(conditions_.key(task), task.spec);
    if (logged && (goal.selected || goal.old_winner.value_or(logged->schedule) == logged->schedule)) {
        goal.verdict = {Origin::Unchanged, *logged};
        known_.add(task, logged->schedule);
    }
    if (!goal.selected || (logged && logged->budget >= budget_)) return false;
    const std::string &lacking = conditions_.device(task.spec.target).lacking;
    if (lacking.empty()) return true;
    if (lacking_.insert(lacking).second) {
        warn(lacking + ", so those kernels get default schedules, or keep their earlier winners, untimed");
    }
    goal.verdict = untimed_verdict(task, goal.old_winner);
    return false;
}

void Tuner::explain_changes(const std::vector<Goal *> &pending) const {
    std::map<std::string, size_t> counts;
    for (const Goal *goal : pending) {
        const bool same_search = goal->verdict.origin == Origin::Unchanged;
        if (same_search && options_.time_limit) continue;  // An earlier limit may have cut its budget.
        const std::string changed = same_search ? "budget" : join(log_.changes(conditions_.key(*goal->task)), ", ");
        if (!changed.empty()) counts[changed]++;
    }
    for (const auto &[changed, count] : counts) {
        tell(concat("Tuning ", format_count(count, "kernel"), " again: ", changed, " changed"));
    }
}

void Tuner::search(Goal &goal, double budget, Progress &progress) {
    const KernelTask &task = *goal.task;
    progress.show(task.label());
    const SearchOptions limits{
        .budget = budget, .old_winner = goal.old_winner, .similar = known_.similar(task), .seed = options_.seed};
    try {
        searcher_.search(task, *supply_(goal), limits, progress, goal.verdict);
    } catch (const Interrupted &) {
        listener_(goal);
        throw;
    }
    if (goal.verdict.origin == Origin::Searched) {
        goal.old_winner = goal.verdict.winner.schedule;  // For a second round to beat.
        known_.add(task, goal.verdict.winner.schedule);
    }
    listener_(goal);
    progress.advance(concat(task.label(), ": ", summary(goal.verdict)));
}

void Tuner::search_in_turn(const std::vector<Goal *> &pending) {
    Progress progress("tuning", pending.size(), options_.exhaustive ? 0 : budget_);
    for (Goal *goal : pending) search(*goal, budget_, progress);
}

void Tuner::search_until(double deadline, const std::vector<Goal *> &pending) {
    const auto claim = [&](const Goal &goal) {
        const Winner &winner = goal.verdict.winner;
        return is_timed(goal.verdict) ? Claim{budget_ - winner.budget, expected_gain(winner, goal.uses)}
                                      : Claim{budget_};
    };
    std::vector<Claim> claims;
    claims.reserve(pending.size());
    for (const Goal *goal : pending) claims.push_back(claim(*goal));

    std::optional<Progress> progress;
    const auto spend = [&](size_t index, double seconds) -> std::optional<Claim> {
        Goal &goal = *pending[index];
        double used = 0;
        for (const Trial &trial : log_.trials(conditions_.key(*goal.task), goal.task->spec)) used += trial.cost;
        search(goal, seconds >= claim(goal).room ? budget_ : std::min(used + seconds, budget_), *progress);
        if (!is_timed(goal.verdict) || goal.verdict.winner.budget >= budget_) return std::nullopt;
        return claim(goal);
    };
    share_time(claims, deadline, clock_seconds, spend,
               [&](size_t searches) { progress.emplace(progress ? "refining" : "tuning", searches); });
}

std::optional<Interrupted> Tuner::run(Goals &goals) {
    const double start = clock_seconds();
    std::optional<Interrupted> interrupted;
    try {
        const Alarm alarm(options_.time_limit);
        std::vector<Goal *> pending;
        for (Goal &goal : goals) {
            if (needs_search(goal)) pending.push_back(&goal);
            if (goal.selected) listener_(goal);
        }
        explain_changes(pending);
        if (options_.time_limit) {
            search_until(start + planned_part * *options_.time_limit, pending);
        } else {
            search_in_turn(pending);
        }
    } catch (const Interrupted &signal) {
        if (signal.signal != SIGALRM) interrupted = signal;
        warn(concat(interrupted ? "interrupted" : "the time limit has passed",
                    "; saving the best so far. The same command resumes."));
    }
    return interrupted;
}

}  // namespace pooltune::internal
