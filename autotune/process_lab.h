// The real Lab: candidates are compiled, linked and run by child processes, and never two of these at once.
#pragma once

#include "autotune/search.h"
#include "autotune/worker_client.h"

namespace pooltune::internal {

// Where one kernel's candidates come from.
class Candidates {
public:
    virtual ~Candidates() = default;

    // Sets what depends on the source: `batch`, `only` and `compiles`.
    virtual void limit(SearchOptions &options) const = 0;
    // As Lab::compile().
    virtual void compile(const std::vector<Schedule> &schedules) = 0;
    // The kernels.so of a schedule that has code. Throws CandidateFault.
    virtual fs::path library(const Schedule &schedule) = 0;
};

// The seconds that it takes only to read and write the bytes of the worker's problem. Throws as WorkerClient does.
double time_floor(WorkerClient &worker);

class ProcessLab final : public Lab {
public:
    ProcessLab(Candidates &candidates, WorkerClient &worker, std::function<void(const Trial &)> record)
        : candidates_(candidates), worker_(worker), record_(std::move(record)) {}

    void compile(const std::vector<Schedule> &schedules) override { candidates_.compile(schedules); }
    void verify(const Schedule &schedule) override;
    std::vector<Reading> time(const std::vector<Schedule> &schedules, Effort effort) override;
    void record(const Trial &trial) override { record_(trial); }
    double clock() override { return clock_seconds(); }

private:
    Contender contender(const Schedule &schedule);
    std::vector<Measurement> ask(const WorkerRequest &request);

    Candidates &candidates_;
    WorkerClient &worker_;
    std::function<void(const Trial &)> record_;
};

}  // namespace pooltune::internal
