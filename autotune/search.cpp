#include "autotune/search.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "schedules/compile_time.h"

namespace pooltune::internal {
namespace {

constexpr Schedule general{};

constexpr Effort glance{3, 0.005};
constexpr Effort close_look{5, 0.02};
// A schedule this much slower than the leader, beyond the noise, gets only a glance.
constexpr double clear_loss = 0.08;

constexpr double caution = 1.8;  // How many times its expected time must be left for a batch to start.
constexpr size_t draw_period = 4;
constexpr size_t rescue_trials = 6;
constexpr size_t max_finalists = 3;   // Besides the default and the general kernel.
constexpr double final_share = 0.08;  // Of the budget.
constexpr int final_rounds = 9;
constexpr double least_gain = 0.02;

double final_seconds(double budget) {
    return std::clamp(final_share * budget, 0.02, 2.0);
}

template <class List>
bool contains(const List &list, const Schedule &schedule) {
    return std::find(list.begin(), list.end(), schedule) != list.end();
}

double noise_between(const Reading &a, const Reading &b) {
    return 2 * std::hypot(a.error, b.error);
}

bool beats(const Reading &challenger, const Reading &holder) {
    return challenger.seconds * (1 + std::max(least_gain, noise_between(challenger, holder))) < holder.seconds;
}

std::set<Schedule> allowed_part(const Space &space, const SearchOptions &options) {
    std::set<Schedule> allowed(space.all().begin(), space.all().end());
    if (options.only) std::erase_if(allowed, [&](auto &schedule) { return !options.only->contains(schedule); });
    return allowed;
}

// An earlier trial's cost does not say how much was its compile, so here it counts as both.
Pace first_pace(const Space &space, const SearchOptions &options) {
    double cost = 0, estimated = 0, count = 0;
    for (const Trial &trial : options.earlier) {
        if (trial.outcome != Outcome::Ok) continue;
        cost += trial.cost;
        estimated += estimated_compile_seconds(space.spec(), trial.schedule);
        count++;
    }
    if (estimated == 0) return {options.compiles ? 1.5 : 0, 0.05};
    return {options.compiles ? cost / estimated : 0, cost / count};
}

}  // namespace

Search::Search(const Space &space, Lab &lab, const SearchOptions &options)
    : space_(space),
      allowed_(allowed_part(space, options)),
      lab_(lab),
      stopwatch_(lab),
      budget_(options.budget),
      batch_(options.batch),
      most_trials_(options.most_trials),
      essential_{space.default_schedule()},
      forecast_(space, allowed_),
      pace_(first_pace(space, options)) {
    if (options.old_winner && allows(*options.old_winner)) essential_.push_back(*options.old_winner);
    essential_.push_back(general);
    const auto similar = std::ranges::find_if(options.similar, [&](auto &schedule) { return allows(schedule); });
    if (similar != options.similar.end()) similar_.push_back(*similar);
    if (options.seed) {
        shuffled_.assign(allowed_.begin(), allowed_.end());
        std::shuffle(shuffled_.begin(), shuffled_.end(), std::mt19937_64(*options.seed));
    }
    for (const Trial &trial : options.earlier) {
        // A wrong result would be wrong again, but any other failure may have been the machine's.
        if (trial.outcome == Outcome::Ok || trial.outcome == Outcome::Wrong) {
            trials_.insert_or_assign(trial.schedule, trial);
        } else {
            trials_.erase(trial.schedule);
        }
    }
    for (const auto &[schedule, trial] : trials_) spent_ += trial.cost;
}

bool Search::allows(const Schedule &schedule) const {
    return allowed_.contains(schedule);
}

bool Search::has_working_code() const {
    const std::vector<Schedule> working = ranking();
    return std::any_of(working.begin(), working.end(), [](const Schedule &schedule) { return schedule != general; });
}

// If the default has failed, a few others get their turn whatever the budget.
bool Search::needs_rescue() const {
    const Schedule &fallback = space_.default_schedule();
    return fallback != general && trials_.contains(fallback) && !has_working_code() && trials_.size() < rescue_trials;
}

// The schedules that work and may win, best first.
std::vector<Schedule> Search::ranking() const {
    std::vector<Schedule> ranked;
    for (const auto &[schedule, trial] : trials_) {
        if (trial.outcome == Outcome::Ok && allows(schedule)) ranked.push_back(schedule);
    }
    std::stable_sort(ranked.begin(), ranked.end(),
                     [&](auto &a, auto &b) { return trials_.at(a).score < trials_.at(b).score; });
    return ranked;
}

double Search::longest_compile(const std::vector<Schedule> &batch) const {
    double longest = 0;
    for (const Schedule &schedule : batch)
        longest = std::max(longest, estimated_compile_seconds(space_.spec(), schedule));
    return longest;
}

// The untried essentials, then more until each core has one to compile, as long as the batch fits in `seconds`.
std::vector<Schedule> Search::next_batch(double seconds) {
    std::vector<Schedule> batch;
    double longest = 0;
    // A compile that ends before another in its batch is free.
    const auto cost = [&](double compile_seconds) {
        const double whole = pace_.seconds(std::max(longest, compile_seconds), batch.size() + 1);
        return caution * whole < seconds ? whole : INFINITY;
    };
    const auto is_new = [&](const Schedule &schedule) {
        return !trials_.contains(schedule) && !contains(batch, schedule);
    };
    const auto add = [&](const Schedule &schedule) {
        batch.push_back(schedule);
        longest = longest_compile(batch);
        forecast_.expect(schedule);
    };
    forecast_.learn(trials_);
    for (const Schedule &essential : essential_) {
        if (is_new(essential)) add(essential);
    }
    while (batch.size() - (contains(batch, general) ? 1 : 0) < batch_ && trials_.size() + batch.size() < most_trials_) {
        const bool draws = (trials_.size() + batch.size() + 1) % draw_period == 0 && !shuffled_.empty();
        const std::vector<Schedule> &offered = draws ? shuffled_ : similar_;
        const auto found = std::ranges::find_if(offered, [&](const Schedule &schedule) {
            return is_new(schedule) && std::isfinite(cost(longest_compile({schedule})));
        });
        const std::optional<Schedule> next = found == offered.end() ? forecast_.most_promising(cost) : *found;
        if (!next) break;
        add(*next);
    }
    return batch;
}

void Search::time_beside_leader(Trial &trial) {
    const std::vector<Schedule> ranked = ranking();
    if (ranked.empty()) {
        trial.score = trial.seconds = stopwatch_.time({trial.schedule}, glance)[0].seconds;
        return;
    }
    double noise = 0;
    const auto ratio = [&](Effort effort) {
        const std::vector<Reading> readings = stopwatch_.time({trial.schedule, ranked.front()}, effort);
        trial.seconds = readings[0].seconds;
        noise = noise_between(readings[0], readings[1]);
        return readings[0].seconds / readings[1].seconds;
    };
    double relative = ratio(glance);
    if (relative < 1 + clear_loss + noise) relative = ratio(close_look);
    // Later scores build on the leader's, so a lucky reading would push every earlier trial down the ranking.
    if (relative < 1) relative = std::max(relative, ratio(close_look));
    trial.score = trials_.at(ranked.front()).score * relative;
}

void Search::measure(Trial &trial) {
    lab_.verify(trial.schedule);
    for (;;) {
        try {
            return time_beside_leader(trial);
        } catch (const CandidateFault &) {
            const std::vector<Schedule> ranked = ranking();
            if (ranked.empty() || !drop_if_faulty(ranked.front())) throw;
        }
    }
}

// False if the budget ran out before all were measured, as it may when there are many cores.
bool Search::try_batch(const std::vector<Schedule> &batch) {
    const double start = lab_.clock();
    lab_.compile(batch);
    const double compiling = lab_.clock() - start;
    pace_.add_compile(longest_compile(batch), compiling);
    for (const Schedule &schedule : batch) {
        if (spent_ > budget_ && has_working_code() && !contains(essential_, schedule)) return false;
        const double begun = lab_.clock();
        Trial trial{schedule};
        try {
            measure(trial);
        } catch (const CandidateFault &fault) {
            trial = {schedule, fault.outcome, fault.detail};
        }
        const double measuring = lab_.clock() - begun;
        pace_.add_measurement(measuring);
        trial.cost = compiling / static_cast<double>(batch.size()) + measuring;
        spent_ += trial.cost;
        trials_.insert_or_assign(schedule, trial);
        lab_.record(trial);
    }
    return true;
}

// A fault in a joint timing does not say whose it was, so a suspect runs alone.
bool Search::drop_if_faulty(const Schedule &suspect) {
    try {
        lab_.time({suspect}, close_look);
        return false;
    } catch (const CandidateFault &fault) {
        lab_.record(trials_.at(suspect) = {suspect, fault.outcome, fault.detail});
        return true;
    }
}

// For a slow kernel, the rounds take longer than the time that they ask for.
double Search::seconds_to_decide() const {
    const auto turns = static_cast<double>(final_rounds * (max_finalists + essential_.size()));
    return std::max(final_seconds(budget_), turns * stopwatch_.turn_seconds());
}

// The lowest score among many is partly luck, so the decision rests on a fresh timing.
std::optional<Winner> Search::decide() {
    const Schedule &fallback = space_.default_schedule();
    std::vector<Schedule> finalists = ranking();
    if (finalists.empty() || (!has_working_code() && trials_.size() > 1 && fallback != general)) return std::nullopt;
    finalists.resize(std::min(finalists.size(), max_finalists));
    for (const Schedule &schedule : essential_) {
        if (works(schedule) && !contains(finalists, schedule)) finalists.push_back(schedule);
    }
    lab_.compile(finalists);
    std::vector<Reading> readings;
    try {
        readings = stopwatch_.time(finalists, {final_rounds, final_seconds(budget_)});
    } catch (const CandidateFault &) {
        for (const Schedule &finalist : finalists) drop_if_faulty(finalist);
        throw;
    }

    std::map<Schedule, Reading> reading;
    Schedule best = finalists.front();
    for (size_t i = 0; i < finalists.size(); i++) {
        reading[finalists[i]] = readings[i];
        if (allows(finalists[i]) && readings[i].seconds < reading[best].seconds) best = finalists[i];
    }
    if (reading.contains(fallback) && !beats(reading[best], reading[fallback])) best = fallback;
    return Winner{best, reading[best].seconds, reading[fallback].seconds, reading[general].seconds, budget_};
}

std::optional<Winner> Search::run() {
    for (;;) {
        const std::vector<Schedule> batch =
            next_batch(needs_rescue() ? INFINITY : budget_ - spent_ - seconds_to_decide());
        if (batch.empty() || !try_batch(batch)) break;
    }
    for (size_t attempt = 0; attempt <= max_finalists; attempt++) {
        try {
            return decide();
        } catch (const CandidateFault &) {
            continue;  // Now without the finalist that failed, if it failed alone too.
        }
    }
    return std::nullopt;
}

bool Search::is_wrong(const Schedule &schedule) const {
    return trials_.contains(schedule) && trials_.at(schedule).outcome == Outcome::Wrong;
}

bool Search::works(const Schedule &schedule) const {
    return trials_.contains(schedule) && trials_.at(schedule).outcome == Outcome::Ok;
}

bool Search::has_tried_all() const {
    return std::ranges::all_of(allowed_, [&](const Schedule &schedule) { return trials_.contains(schedule); });
}

std::optional<Schedule> Search::best_so_far() const {
    for (const Schedule &schedule : essential_) {
        if (schedule != general && !trials_.contains(schedule)) return std::nullopt;
    }
    return has_working_code() ? std::optional(ranking().front()) : std::nullopt;
}

}  // namespace pooltune::internal
