#include "bench/comparison.h"

#include <algorithm>

#include "bench/agreement.h"
#include "measure/floor.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

struct Entrant {
    std::string name;
    std::function<double()> time_batch;
    double trial_seconds = 0;
};

// Routes and peers differ by up to a hundred times, and timing the slowest would take most of a run. A call this long
// is no mere scheduling accident.
bool is_hopeless(double seconds, double best) {
    return seconds > 0.012 && seconds > 3 * best;
}

double best_trial(const std::vector<Entrant> &entrants) {
    return std::ranges::min_element(entrants, {}, &Entrant::trial_seconds)->trial_seconds;
}

// The hopeless keep the time of their trial.
std::vector<double> median_seconds(const std::vector<Entrant> &entrants, double best, const TimingEffort &effort) {
    const auto time_batch = [&](size_t i) {
        return is_hopeless(entrants[i].trial_seconds, best) ? entrants[i].trial_seconds : entrants[i].time_batch();
    };
    std::vector<double> medians;
    for (const RoundSummary &rounds : time_rounds(entrants.size(), time_batch, effort))
        medians.push_back(rounds.median);
    return medians;
}

Entrant fastest_route(std::vector<Entrant> routes) {
    for (Entrant &route : routes) route.trial_seconds = route.time_batch();
    const double best = best_trial(routes);
    std::erase_if(routes, [&](const Entrant &route) { return is_hopeless(route.trial_seconds, best); });
    if (routes.size() == 1) return routes.front();
    const std::vector<double> seconds = median_seconds(routes, best, {.min_rounds = 3});
    return routes[std::ranges::min_element(seconds) - seconds.begin()];
}

class Contest {
public:
    Contest(const Job &job, const BenchSetup &setup)
        : job_(job),
          setup_(setup),
          tensors_(job.tensors(setup.cache)),
          general_(plan_pass(make_context(setup.threads, setup.target), job.request, job.pass)),
          agreement_(job, general_, tensors_.next()) {}

    Comparison run() {
        for (const Peer &peer : setup_.peers) enter_peer(peer);
        if (entrants_.empty() && !disagreement_.empty()) throw Disagreement(disagreement_);
        const double best_peer = entrants_.empty() ? 0 : best_trial(entrants_);
        enter("general", {.run = [this] { job_.run(general_, tensors_.next()); }});
        enter_built("tuned", setup_.kernels);
        enter_built("default", setup_.default_kernels);
        enter("floor", streaming_floor(tensors_, setup_.threads));

        const std::vector<double> seconds = median_seconds(entrants_, best_peer, setup_.effort);
        for (size_t i = 0; i < seconds.size(); i++) comparison_.seconds[entrants_[i].name] = seconds[i];
        const auto time = [&](const auto &route) { return comparison_.time(route.first); };
        if (!comparison_.routes.empty()) {
            comparison_.fastest_peer = std::ranges::min_element(comparison_.routes, {}, time)->first;
        }
        return comparison_;
    }

private:
    void enter(const std::string &name, const TimedCall &call) {
        entrants_.push_back({name, [call] { return time_one_batch(call); }});
    }

    void enter_built(const std::string &name, const std::string &kernels) {
        if (kernels.empty() || job_.converts()) return;
        const Pass pass = tensors_.pass();
        const pooltune::Context context = make_context(setup_.threads, setup_.target);
        context.load(kernels);
        const pooltune::Plan plan = plan_pass(context, job_.request, pass);
        if (!plan.is_tuned(public_pass(pass))) return;
        agreement_.require(concat("the ", name, " kernel"), [&](const Operands &all) { run_pass(plan, pass, all); });
        enter(name, tensors_.timed_call(plan));
    }

    void enter_peer(const Peer &peer) {
        std::vector<Entrant> agreeing;
        for (const PeerRoute &route : peer.routes(job_, tensors_)) {
            const std::string label = concat(peer.name, " (", route.name, ")");
            try {
                agreement_.require(label, route.run);
                agreeing.push_back({route.name, route.time_batch});
            } catch (const RouteRefused &error) {
                comparison_.notes.push_back(concat(label, " refused: ", error.what()));
            } catch (const Disagreement &error) {
                disagreement_ = comparison_.notes.emplace_back(error.what());
            }
        }
        if (agreeing.empty()) return;
        const Entrant best = fastest_route(agreeing);
        comparison_.routes[peer.name] = best.name;
        entrants_.push_back({peer.name, best.time_batch, best.trial_seconds});
    }

    const Job &job_;
    const BenchSetup &setup_;
    TimingTensors tensors_;
    pooltune::Plan general_;
    Agreement agreement_;
    std::vector<Entrant> entrants_;
    std::string disagreement_;
    Comparison comparison_;
};

}  // namespace

Comparison compare_contenders(const Job &job, const BenchSetup &setup) {
    return Contest(job, setup).run();
}

}  // namespace pooltune::internal
