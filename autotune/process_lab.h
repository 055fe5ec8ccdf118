// The real Lab: candidates are compiled, linked and run by child processes, and never two of these at once.
#pragma once

#include "autotune/linker.h"
#include "autotune/object_store.h"
#include "autotune/search.h"
#include "autotune/worker_client.h"

namespace pooltune::internal {

class ProcessLab final : public Lab {
public:
    ProcessLab(const KernelTask &task, const ObjectStore &objects, const Linker &linker, WorkerClient &worker,
               std::function<void(const Trial &)> record)
        : task_(task), objects_(objects), linker_(linker), worker_(worker), record_(std::move(record)) {}
    ProcessLab(const ProcessLab &) = delete;
    ProcessLab &operator=(const ProcessLab &) = delete;
    ~ProcessLab() override;

    void compile(const std::vector<Schedule> &schedules) override;
    void verify(const Schedule &schedule) override;
    std::vector<Reading> time(const std::vector<Schedule> &schedules, Effort effort) override;
    void record(const Trial &trial) override { record_(trial); }
    double clock() override { return clock_seconds(); }

private:
    Contender contender(const Schedule &schedule);
    std::vector<Measurement> ask(const WorkerRequest &request);

    const KernelTask &task_;
    const ObjectStore &objects_;
    const Linker &linker_;
    WorkerClient &worker_;
    std::function<void(const Trial &)> record_;
    std::map<Schedule, fs::path> libraries_;
    std::map<Schedule, CandidateFault> unbuilt_;
};

}  // namespace pooltune::internal
