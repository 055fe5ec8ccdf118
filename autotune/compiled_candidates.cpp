#include "autotune/compiled_candidates.h"

#include "runtime/thread_pool.h"

namespace pooltune::internal {

CompiledCandidates::~CompiledCandidates() {
    std::error_code ignored;
    for (const auto &[schedule, library] : libraries_) fs::remove(library, ignored);
}

void CompiledCandidates::limit(SearchOptions &options) const {
    options.batch = available_threads();
}

std::vector<ChosenKernel> CompiledCandidates::unlinked(const std::vector<Schedule> &schedules) const {
    std::vector<ChosenKernel> kernels;
    for (const Schedule &schedule : schedules) {
        if (schedule.algorithm == Algorithm::General) continue;
        if (!unbuilt_.contains(schedule) && !libraries_.contains(schedule)) kernels.push_back({task_, schedule});
    }
    return kernels;
}

void CompiledCandidates::compile(const std::vector<Schedule> &schedules) {
    const auto note_failure = [&](const ChosenKernel &kernel, const ChildFailed *failure) {
        if (failure != nullptr) unbuilt_[kernel.schedule] = {Outcome::NotBuilt, failure->what()};
    };
    objects_.compile(objects_.missing(unlinked(schedules)), {}, note_failure);
    linker_.libraries(unlinked(schedules), [&](const ChosenKernel &kernel, const ChildFailed *failure) {
        note_failure(kernel, failure);
        if (failure == nullptr) libraries_[kernel.schedule] = linker_.library_of(kernel);
    });
}

fs::path CompiledCandidates::library(const Schedule &schedule) {
    compile({schedule});  // A leader may be from an earlier run.
    if (unbuilt_.contains(schedule)) throw CandidateFault(unbuilt_.at(schedule));
    return libraries_.at(schedule);
}

}  // namespace pooltune::internal
