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

void CompiledCandidates::compile(const std::vector<Schedule> &schedules) {
    std::vector<ChosenKernel> kernels;
    for (const Schedule &schedule : schedules) {
        if (!unbuilt_.contains(schedule)) kernels.push_back({task_, schedule});
    }
    objects_.compile(objects_.missing(kernels), {}, [&](const ChosenKernel &kernel, const ChildFailed *failure) {
        if (failure != nullptr) unbuilt_[kernel.schedule] = {Outcome::NotBuilt, failure->what()};
    });
}

fs::path CompiledCandidates::library(const Schedule &schedule) {
    if (!libraries_.contains(schedule)) {
        compile({schedule});  // A leader from an earlier run may have lost its object since.
        if (unbuilt_.contains(schedule)) throw CandidateFault(unbuilt_.at(schedule));
        const ChosenKernel kernel{task_, schedule};
        try {
            const fs::path library = linker_.library({kernel}, kernel_symbol(kernel) + ".so");
            libraries_[schedule] = library;
        } catch (const ChildFailed &failure) {
            objects_.folder().require_space();
            throw CandidateFault{Outcome::NotBuilt, failure.what()};
        }
    }
    return libraries_.at(schedule);
}

}  // namespace pooltune::internal
