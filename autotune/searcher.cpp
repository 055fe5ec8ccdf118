#include "autotune/searcher.h"

#include "autotune/interrupt.h"
#include "autotune/table.h"

namespace pooltune::internal {
namespace {

// A broken machine fails every candidate, and must not cost the winners that it cannot judge.
Verdict failed_verdict(const std::optional<Schedule> &old_winner, const Search &search) {
    return {Origin::Failed, {old_winner && !search.is_wrong(*old_winner) ? *old_winner : Schedule{}}};
}

}  // namespace

Verdict untimed_verdict(const KernelTask &task, const std::optional<Schedule> &old_winner) {
    const Space space = task.space();
    const bool keep = old_winner && *old_winner != space.default_schedule() &&
                      std::count(space.all().begin(), space.all().end(), *old_winner) > 0;
    return keep ? Verdict{Origin::Kept, {*old_winner}} : Verdict{Origin::Untimed, {space.default_schedule()}};
}

void Searcher::record(const KernelTask &task, Trial trial, Progress &progress) {
    const TrialKey key = conditions_.key(task);
    if (is_stand_in(key.device)) trial.seconds = trial.score = 0;
    log_.append(key, task.workload.name, trial);
    const std::string what = concat(task.label(), " with ", to_string(trial.schedule));
    if (trial.outcome == Outcome::Wrong) {
        progress.note(concat("WRONG RESULT from ", what, ": ", printable(trial.detail)));
    } else if (trial.outcome != Outcome::Ok) {
        progress.note(concat("warning: skipped ", what, ": ", trial.detail));
    }
}

void Searcher::complete(Winner &winner, const Search &search, WorkerClient &worker, Progress &progress) const {
    if (search.has_tried_all()) winner.budget = full_budget_;  // More time would have changed nothing.
    if (!command_.time_limit) return;
    try {
        winner.floor_seconds = time_floor(worker);
    } catch (const std::runtime_error &error) {
        progress.note(concat("warning: cannot time the floor: ", error.what()));
    }
}

void Searcher::search(const KernelTask &task, Candidates &candidates, SearchOptions options, Progress &progress,
                      Verdict &verdict) {
    std::optional<WorkerClient> worker;
    try {
        worker.emplace(conditions_.setup(task), command_.timeout);
    } catch (const WorkerRefused &refusal) {
        progress.note(concat("warning: cannot time ", task.label(), ": ", refusal.what()));
        verdict = untimed_verdict(task, options.old_winner);
        return;
    } catch (const ChildFailed &failure) {
        if (!is_gpu(task.spec.target)) throw;  // Only a GPU's driver may do better for the next kernel.
        progress.note(concat("warning: cannot time ", task.label(), ": ", failure.what()));
        verdict = {Origin::Failed, untimed_verdict(task, options.old_winner).winner};
        return;
    }
    const TrialKey key = conditions_.key(task);
    options.earlier = log_.trials(key, task.spec);
    candidates.limit(options);
    size_t count = options.earlier.size();
    ProcessLab lab(candidates, *worker, [&](const Trial &trial) {
        record(task, trial, progress);
        if (trial.outcome == Outcome::Wrong) verdict.wrong++;
        progress.show(concat(task.label(), ", ", format_count(++count, "trial")));
    });
    const Space space = task.space();
    Search search(space, lab, options);
    const auto settle = [&](Verdict settled) {
        settled.wrong = verdict.wrong;
        settled.repeated_timings = search.repeated_timings();
        verdict = settled;
    };
    std::optional<Winner> winner;
    try {
        winner = search.run();
        if (winner && !is_stand_in(key.device)) complete(*winner, search, *worker, progress);
    } catch (const Interrupted &) {
        const std::optional<Schedule> best = search.best_so_far();
        if (best && !is_stand_in(key.device)) settle({Origin::Partial, {*best}});
        throw;
    }
    if (is_stand_in(key.device)) {
        const Winner untimed = untimed_verdict(task, options.old_winner).winner;
        const bool verified = search.works(untimed.schedule);
        return settle(verified ? Verdict{Origin::Rehearsed, untimed} : failed_verdict(options.old_winner, search));
    }
    if (winner) log_.append(key, task.workload.name, *winner);
    settle(winner ? Verdict{Origin::Searched, *winner} : failed_verdict(options.old_winner, search));
}

}  // namespace pooltune::internal
