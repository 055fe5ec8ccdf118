// Runs one problem's kernels in a pooltune-worker, and starts another when a kernel has killed it or its device.
#pragma once

#include <memory>

#include "autotune/child.h"
#include "measure/protocol.h"

namespace pooltune::internal {

// The worker is well, but could not serve the line.
class WorkerRefused : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

class WorkerClient {
public:
    // Starts the worker, or throws as ask() does. `timeout` limits a request, beyond the time that it asks for.
    // Without one, the limit grows with the problem.
    WorkerClient(const WorkerSetup &setup, std::optional<double> timeout);

    // One measurement for each contender. Throws ChildFailed or WorkerRefused.
    std::vector<Measurement> ask(const WorkerRequest &request);
    // For a GPU target, the driver's name for the device.
    const std::string &device() const { return device_; }

private:
    void start();
    WorkerReply exchange(const nlohmann::json &line, double timeout);

    WorkerSetup setup_;
    double timeout_;
    std::string device_;
    std::unique_ptr<Child> worker_;
};

}  // namespace pooltune::internal
