// pooltune-worker: serves the protocol in measure/protocol.h.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <iostream>
#include <optional>

#include "measure/floor.h"
#include "measure/protocol.h"
#include "measure/verify.h"

namespace pooltune::internal {
namespace {

const WorkerSetup &runnable(const WorkerSetup &setup) {
    if (setup.target <= host_target()) return setup;
    throw std::runtime_error(
        concat("this CPU cannot run ", name(setup.target), "; its newest target is ", name(host_target())));
}

class Session {
public:
    explicit Session(const WorkerSetup &setup)
        : setup_(runnable(setup)),
          threads_(make_context(setup.threads, setup.target).threads()),
          tensors_(setup.request, setup.pass, setup.cache) {}

    int threads() const { return threads_; }

    std::vector<Measurement> serve(const WorkerRequest &request) {
        return request.operation == Operation::Verify ? verify_all(request.contenders) : time_all(request);
    }

private:
    pooltune::Context context_for(const Contender &contender, int threads) const {
        pooltune::Context context = make_context(threads, setup_.target);
        if (contender.kind != ContenderKind::General) context.load(contender.path);
        return context;
    }

    pooltune::Plan plan_for(const Contender &contender, const pooltune::Context &context) const {
        return plan_pass(context, setup_.request, setup_.pass, contender.kind == ContenderKind::Tuned);
    }

    std::vector<Measurement> verify_all(const std::vector<Contender> &contenders) {
        if (!verifier_) verifier_.emplace(setup_.request, setup_.pass);
        std::vector<Measurement> measurements;
        for (const Contender &contender : contenders) {
            if (contender.kind == ContenderKind::Floor) throw std::runtime_error("the floor has no result to verify");
            const pooltune::Context context = context_for(contender, threads_);
            const bool tuned = plan_for(contender, context).is_tuned(public_pass(setup_.pass));
            const pooltune::Context repeater = context_for(contender, threads_ == 1 ? 2 : 1);
            measurements.push_back({.mismatch = verifier_->check(context, repeater, tuned), .tuned = tuned});
        }
        return measurements;
    }

    std::vector<Measurement> time_all(const WorkerRequest &request) {
        std::vector<Measurement> measurements;
        std::vector<TimedCall> calls;
        for (const Contender &contender : request.contenders) {
            Measurement &measurement = measurements.emplace_back();
            if (contender.kind == ContenderKind::Floor) {
                if (!floor_) floor_ = streaming_floor(tensors_, threads_);
                calls.push_back(*floor_);
                continue;
            }
            const pooltune::Plan plan = plan_for(contender, context_for(contender, threads_));
            measurement.tuned = plan.is_tuned(public_pass(setup_.pass));
            calls.push_back(tensors_.timed_call(plan));
        }
        const std::vector<RoundSummary> times = time_interleaved(calls, {request.min_rounds, request.seconds});
        for (size_t i = 0; i < times.size(); i++) {
            measurements[i].median = times[i].median;
            measurements[i].spread = times[i].spread;
            measurements[i].rounds = times[i].rounds;
        }
        return measurements;
    }

    WorkerSetup setup_;
    int threads_;
    TimingTensors tensors_;
    std::optional<Verifier> verifier_;  // These two take time to make, and not every caller needs them.
    std::optional<TimedCall> floor_;
};

// Until a setup succeeds, every line is taken for one.
WorkerReply answer(const std::string &line, std::optional<Session> &session) {
    try {
        const nlohmann::json json = nlohmann::json::parse(line);
        if (session) return {.measurements = session->serve(json.get<WorkerRequest>()), .threads = session->threads()};
        return {.threads = session.emplace(json.get<WorkerSetup>()).threads()};
    } catch (const std::exception &error) {
        return {.error = error.what()};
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
        const nlohmann::json reply = pooltune::internal::answer(line, session);
        std::cout << reply.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << std::endl;
    }
}
