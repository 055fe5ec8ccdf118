// The kernels that one job may launch on a GPU. Wide accesses need aligned tensors, and only a call shows whether it
// has them, so a general kernel with none waits behind the best.
#pragma once

#include <algorithm>

#include "runtime/failure.h"
#include "runtime/gpu/code_cache.h"
#include "runtime/gpu/launches.h"

namespace pooltune::internal {

template <class Loaded>
class KernelChoice {
public:
    struct Option {
        GpuKernel kernel;
        std::vector<typename CodeCache<Loaded>::Code *> codes{};  // One for each of the kernel's.
    };

    KernelChoice(std::vector<GpuKernel> kernels, CodeCache<Loaded> &cache) {
        for (GpuKernel &kernel : kernels) {
            Option &option = options_.emplace_back(Option{std::move(kernel)});
            for (const GpuCode &code : option.kernel.codes)
                option.codes.push_back(&cache.intern(code.text(), code.entry));
        }
    }

    const std::vector<Option> &options() const { return options_; }
    size_t workspace_bytes() const { return options_.front().kernel.workspace_bytes; }  // All need the same.

    // The best kernel for tensors at these addresses, each of which is aligned to its element.
    const Option &pick(std::span<const Region> tensors) const {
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
        if (options_.size() == 1) return text;
        return concat(text, ", or the general kernel for tensors not aligned to ", best.widest_alignment(), " bytes");
    }

private:
    std::vector<Option> options_;
};

}  // namespace pooltune::internal
