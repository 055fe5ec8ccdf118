#include "bench/comparison.h"

#include <cmath>

#include "bench/onednn.h"
#include "measure/floor.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

// Shows that contenders solve the same problem. It is loose enough for a peer's plain f32 sums, and can be relative
// because the data have one sign.
class Agreement {
public:
    Agreement(const pooltune::Plan &general, Pass pass, const Operands &operands) : operands_(operands) {
        run_pass(general, pass, operands);
        const std::span<const float> result = as_floats(operands.result);
        expected_.assign(result.begin(), result.end());
    }

    void require(std::string_view contender, const std::function<void(const Operands &)> &run) const {
        const std::span<float> result = as_floats(operands_.result);
        std::ranges::fill(result, NAN);
        run(operands_);
        for (size_t i = 0; i < result.size(); i++) {
            if (std::abs(result[i] - expected_[i]) <= 1e-3F * std::abs(expected_[i])) continue;
            throw std::runtime_error(concat(contender, " gives ", result[i], " at element ", i,
                                            ", but the general kernel gives ", expected_[i]));
        }
    }

private:
    Operands operands_;
    std::vector<float> expected_;
};

}  // namespace

Comparison compare_contenders(const Request &request, Pass pass, const BenchSetup &setup) {
    TimingTensors tensors(request, pass, setup.cache);
    Comparison comparison;
    std::vector<TimedCall> calls;
    std::vector<std::optional<double> *> results;
    const auto enter = [&](std::optional<double> &result, const TimedCall &call) {
        results.push_back(&result);
        calls.push_back(call);
    };

    const pooltune::Context context = make_context(setup.threads, setup.target);
    const pooltune::Plan general = plan_pass(context, request, pass);
    const Agreement agreement(general, pass, tensors.next());
    enter(comparison.general, tensors.timed_call(general));

    if (!setup.kernels.empty()) context.load(setup.kernels);
    if (const pooltune::Plan tuned = plan_pass(context, request, pass); tuned.is_tuned(public_pass(pass))) {
        agreement.require("the tuned kernel", [&](const Operands &operands) { run_pass(tuned, pass, operands); });
        enter(comparison.tuned, tensors.timed_call(tuned));
    }

    const std::vector<PeerRoute> routes = onednn_routes(resolve(request), pass);
    std::vector<TimedCall> peers;
    for (const PeerRoute &route : routes) {
        agreement.require(concat("oneDNN's ", route.name), route.run);
        peers.push_back({.run = [&] { route.run(tensors.next()); }, .rest = rest_onednn});
    }
    rest_onednn();
    if (!peers.empty()) {
        const size_t best = fastest_call(peers);
        comparison.onednn_route = routes[best].name;
        enter(comparison.onednn, peers[best]);
    }

    enter(comparison.floor, streaming_floor(tensors, setup.threads));

    const std::vector<RoundSummary> times = time_interleaved(calls, setup.effort);
    for (size_t i = 0; i < times.size(); i++) *results[i] = times[i].median;
    return comparison;
}

}  // namespace pooltune::internal
