#include "autotune/worker_client.h"

#include "autotune/message.h"
#include "problem/problem.h"

namespace pooltune::internal {
namespace {

// The slowest honest job is the plain-loop reference, which visits every tap of every window for each kind of data.
double generous_timeout(const Problem &problem) {
    const double taps = static_cast<double>(problem.output_elements()) * static_cast<double>(problem.taps());
    return 30 + 2e-7 * (taps + static_cast<double>(problem.input_elements()));
}

}  // namespace

WorkerClient::WorkerClient(const WorkerSetup &setup, std::optional<double> timeout)
    : setup_(setup), timeout_(timeout.value_or(generous_timeout(resolve(setup.request)))) {
    start();
}

void WorkerClient::start() {
    worker_ = std::make_unique<Child>(Invocation{{tool_path("pooltune-worker")}}, true);
    try {
        device_ = exchange(setup_, timeout_).device;
    } catch (const WorkerRefused &) {
        worker_.reset();  // It would take the next request for a setup.
        throw;
    }
}

WorkerReply WorkerClient::exchange(const nlohmann::json &line, double timeout) {
    WorkerReply reply;
    try {
        nlohmann::json::parse(worker_->ask(line.dump(), timeout)).get_to(reply);
    } catch (const ChildFailed &) {
        worker_.reset();
        throw;
    } catch (const nlohmann::json::parse_error &) {
        worker_.reset();
        throw ChildFailed("pooltune-worker answered with something other than JSON", false);
    }
    if (reply.fatal) {
        worker_.reset();
        throw ChildFailed("the device faulted: " + printable(reply.error), false);
    }
    if (!reply.error.empty()) throw WorkerRefused(printable(reply.error));
    return reply;
}

std::vector<Measurement> WorkerClient::ask(const WorkerRequest &request) {
    if (!worker_) start();
    std::vector<Measurement> measurements = exchange(request, timeout_ + request.seconds).measurements;
    if (measurements.size() != request.contenders.size()) throw WorkerRefused("pooltune-worker's answer is incomplete");
    return measurements;
}

}  // namespace pooltune::internal
