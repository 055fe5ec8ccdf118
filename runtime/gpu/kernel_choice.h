// The kernels that one pass may launch on a GPU. A tuned kernel's wide accesses need aligned tensors, and only a call
// shows whether it has them, so the general kernel waits behind it.
#pragma once

#include <algorithm>

#include "runtime/executor.h"
#include "runtime/failure.h"
#include "runtime/gpu/code_cache.h"
#include "runtime/gpu/launches.h"

namespace pooltune::internal {

template <class Loaded>
class KernelChoice {
public:
    struct Option {
        GpuKernel kernel;
        typename CodeCache<Loaded>::Code &code;
    };

    KernelChoice(const PassToRun &job, Target target, CodeCache<Loaded> &cache) {
        const auto add = [&](GpuKernel kernel) {
            auto &code = cache.intern(kernel.code, kernel.entry);
            options_.push_back({std::move(kernel), code});
        };
        if (job.built != nullptr) add(tuned_gpu_kernel(job.view, job.pass, target, *job.built, job.launch_elements));
        if (job.built == nullptr || !job.require_tuned)
            add(general_gpu_kernel(job.view, job.pass, target, job.launch_elements));
    }

    const std::vector<Option> &options() const { return options_; }

    // The best kernel for tensors at these addresses, each of which is aligned to its element.
    const Option &pick(const CallTensors &tensors) const {
        const Option &best = options_.front();
        for (size_t i = 0; i < tensors.size(); i++) {
            const size_t alignment = best.kernel.alignment[i];
            if ((tensors[i].address() & (alignment - 1)) == 0) continue;
            if (options_.size() > 1) return options_.back();
            throw Failure(POOLTUNE_NOT_TUNED, "require_tuned is set, but ", tensors[i].name, " is not aligned to the ",
                          alignment, " bytes that the tuned kernel needs");
        }
        return best;
    }

    std::string describe() const {
        const GpuKernel &best = options_.front().kernel;
        const size_t launches = best.launches.size();
        std::string text = concat("(", best.description, ") in ", launches, launches == 1 ? " launch" : " launches");
        if (options_.size() > 1 && best.alignment != options_.back().kernel.alignment) {
            text += concat(", or the general kernel for tensors not aligned to ", std::ranges::max(best.alignment),
                           " bytes");
        }
        return text;
    }

private:
    std::vector<Option> options_;
};

}  // namespace pooltune::internal
