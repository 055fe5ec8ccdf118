// Candidates that are compiled and linked when a search asks for them.
#pragma once

#include "autotune/linker.h"
#include "autotune/object_store.h"
#include "autotune/process_lab.h"

namespace pooltune::internal {

class CompiledCandidates final : public Candidates {
public:
    CompiledCandidates(const KernelTask &task, const ObjectStore &objects, const Linker &linker)
        : task_(task), objects_(objects), linker_(linker) {}
    CompiledCandidates(const CompiledCandidates &) = delete;
    CompiledCandidates &operator=(const CompiledCandidates &) = delete;
    ~CompiledCandidates() override;

    void limit(SearchOptions &options) const override;
    void compile(const std::vector<Schedule> &schedules) override;
    fs::path library(const Schedule &schedule) override;

private:
    std::vector<ChosenKernel> unlinked(const std::vector<Schedule> &schedules) const;

    const KernelTask &task_;
    const ObjectStore &objects_;
    const Linker &linker_;
    std::map<Schedule, fs::path> libraries_;
    std::map<Schedule, CandidateFault> unbuilt_;
};

}  // namespace pooltune::internal
