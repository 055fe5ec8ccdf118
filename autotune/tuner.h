// Decides which goals need a search on this machine, and for how long. `tune` and a pack's `measure` share it.
#pragma once

#include <set>

#include "autotune/goals.h"
#include "autotune/interrupt.h"
#include "autotune/searcher.h"

namespace pooltune::internal {

class Tuner {
public:
    using Supply = std::function<std::unique_ptr<Candidates>(const Goal &)>;

    Tuner(const CommandOptions &options, const Config &config, TrialLog &log, KnownWinners known, Supply supply);

    // From now on `listener` is told each time that a selected goal's verdict may have changed.
    void listen(std::function<void(const Goal &)> listener) { listener_ = std::move(listener); }
    // Gives each goal the best verdict that it can. Returns the signal that cut it short, if any.
    std::optional<Interrupted> run(Goals &goals);

    const Conditions &conditions() const { return conditions_; }
    // Why some targets were passed over.
    const std::set<std::string> &lacking() const { return lacking_; }

private:
    bool needs_search(Goal &goal);
    void explain_changes(const std::vector<Goal *> &pending) const;
    void search(Goal &goal, double budget, Progress &progress);
    void search_in_turn(const std::vector<Goal *> &pending);
    void search_until(double deadline, const std::vector<Goal *> &pending);

    const CommandOptions &options_;
    Conditions conditions_;
    double budget_;
    TrialLog &log_;
    KnownWinners known_;
    Supply supply_;
    std::function<void(const Goal &)> listener_ = [](const Goal &) {};
    Searcher searcher_;
    std::set<std::string> lacking_;
};

}  // namespace pooltune::internal
