// pooltune-worker: serves the protocol in measure/protocol.h.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <optional>

#include "measure/gpu/gpu.h"
#include "measure/protocol.h"
#include "measure/rig.h"
#include "problem/varying.h"

namespace pooltune::internal {
namespace {

class Session {
public:
    explicit Session(const WorkerSetup &setup)
        : setup_(setup),
          threads_(make_context(setup.threads, setup.target).threads()),
          sizes_(at_examples(setup.request)) {
        for (const Request &size : sizes_)
            rigs_.push_back(make_rig(size, setup.pass, setup.target, threads_, setup.cache));
    }

    WorkerReply reply(std::vector<Measurement> measurements = {}) const {
        return {.measurements = std::move(measurements),
                .threads = threads_,
                .device = rigs_[0]->device(),
                .simulated = rigs_[0]->simulated()};
    }

    std::vector<Measurement> serve(const WorkerRequest &request) {
        return request.operation == Operation::Verify ? verify_all(request.contenders) : time_all(request);
    }

private:
    pooltune::Context context_for(const Contender &contender, int threads) const {
        pooltune::Context context = make_context(threads, setup_.target);
        if (contender.kind != ContenderKind::General) context.load(contender.path);
        return context;
    }

    pooltune::Plan plan_for(const Contender &contender, size_t size) const {
        return plan_pass(context_for(contender, threads_), sizes_[size], setup_.pass,
                         contender.kind == ContenderKind::Tuned, setup_.target);
    }

    std::vector<Measurement> verify_all(const std::vector<Contender> &contenders) {
        if (!verifier_) verifier_.emplace(setup_.request, setup_.pass);
        std::vector<Measurement> measurements;
        for (const Contender &contender : contenders) {
            if (contender.kind == ContenderKind::Floor) throw std::runtime_error("the floor has no result to verify");
            const bool tuned = plan_for(contender, 0).is_tuned(public_pass(setup_.pass));
            const auto make = [&](int threads) { return context_for(contender, threads); };
            measurements.push_back({.mismatch = rigs_[0]->verify(*verifier_, make, tuned), .tuned = tuned});
        }
        return measurements;
    }

    // Each example counts alike, however large it is.
    std::vector<Measurement> time_all(const WorkerRequest &request) {
        std::vector<Measurement> all = time_size(request, 0);
        for (size_t size = 1; size < sizes_.size(); size++) {
            const std::vector<Measurement> next = time_size(request, size);
            const double weight = 1 / static_cast<double>(size + 1);
            for (size_t i = 0; i < all.size(); i++) {
                all[i].median = std::pow(all[i].median, 1 - weight) * std::pow(next[i].median, weight);
                all[i].spread = std::lerp(all[i].spread, next[i].spread, weight);
                all[i].rounds += next[i].rounds;
            }
        }
        return all;
    }

    std::vector<Measurement> time_size(const WorkerRequest &request, size_t size) {
        std::vector<Measurement> measurements;
        std::vector<std::optional<pooltune::Plan>> plans;
        for (const Contender &contender : request.contenders) {
            std::optional<pooltune::Plan> &plan = plans.emplace_back();
            if (contender.kind != ContenderKind::Floor) plan = plan_for(contender, size);
            measurements.push_back({.tuned = plan && plan->is_tuned(public_pass(setup_.pass))});
        }
        const double seconds = request.seconds / static_cast<double>(sizes_.size());
        const std::vector<RoundSummary> times = rigs_[size]->time(plans, {request.min_rounds, seconds});
        for (size_t i = 0; i < times.size(); i++) {
            measurements[i].median = times[i].median;
            measurements[i].spread = times[i].spread;
            measurements[i].rounds = times[i].rounds;
        }
        return measurements;
    }

    WorkerSetup setup_;
    int threads_;
    std::vector<Request> sizes_;  // The layer, or each of its examples.
    std::vector<std::unique_ptr<Rig>> rigs_;
    std::optional<Verifier> verifier_;  // It takes time to make, and not every caller needs it.
};

// Until a setup succeeds, every line is taken for one.
WorkerReply answer(const std::string &line, std::optional<Session> &session) {
    try {
        const nlohmann::json json = nlohmann::json::parse(line);
        if (session) return session->reply(session->serve(json.get<WorkerRequest>()));
        return session.emplace(json.get<WorkerSetup>()).reply();
    } catch (const std::exception &error) {
        return {.error = error.what(), .fatal = is_device_fault(error)};
    }
}

}  // namespace
}  // namespace pooltune::internal

int main() {
    // A hung kernel never sees its input end. If the parent is gone already, the first read or write says so.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const rlimit no_core{};  // A faulting candidate is routine, and its core file would hold every tensor.
    setrlimit(RLIMIT_CORE, &no_core);

    std::optional<pooltune::internal::Session> session;
    for (std::string line; std::cout && std::getline(std::cin, line);) {
        const pooltune::internal::WorkerReply reply = pooltune::internal::answer(line, session);
        std::cout << nlohmann::json(reply).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << std::endl;
        if (reply.fatal) std::_Exit(EXIT_FAILURE);  // Tidying up on a device that has faulted may hang.
    }
}
