// One schedule, compiled by the real tool and loaded into this process.
#pragma once

#include <filesystem>
#include <memory>

#include "pooltune/pooltune.hpp"
#include "problem/kernel_abi.h"
#include "schedules/schedule.h"

namespace pooltune::internal {

class BuiltKernel {
public:
    // Throws std::runtime_error if the schedule does not compile, or needs a symbol that libc lacks.
    BuiltKernel(const Request &request, const KernelSpec &spec, const Schedule &schedule);
    // The same in two steps, which may be taken on different machines.
    static void compile(const Request &request, const KernelSpec &spec, const Schedule &schedule,
                        const std::filesystem::path &library);
    BuiltKernel(const Request &request, const KernelSpec &spec, const Schedule &schedule,
                const std::filesystem::path &library);
    BuiltKernel(const BuiltKernel &) = delete;
    BuiltKernel &operator=(const BuiltKernel &) = delete;

    // A context that holds this kernel alone. It must not outlive it.
    pooltune::Context context(int threads) const;
    const pooltune_kernels *table() const { return &table_; }
    // For a GPU: what the runtime would launch for `items` items.
    pooltune_gpu_launch gpu_launch(int64_t items) const;

private:
    Target target_;
    std::string signature_, schedule_;
    std::shared_ptr<void> library_;
    pooltune_sizes sizes_{};
    pooltune_kernel kernel_{};
    pooltune_kernels table_{POOLTUNE_KERNEL_ABI, 1, &kernel_};
};

}  // namespace pooltune::internal
