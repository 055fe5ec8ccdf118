// The compiled schedules that a recording times: one library for each kernel, with a row for each schedule.
#pragma once

#include <memory>

#include "autotune/files.h"
#include "autotune/kernel_task.h"
#include "pooltune/pooltune.hpp"
#include "problem/kernel_abi.h"

namespace pooltune::internal {

constexpr double patient_timeout = 3600;  // For a compile, which may be run at the lowest priority.

struct StockLimits {
    size_t whole = SIZE_MAX;  // Spaces of up to this many schedules are compiled whole.
    size_t sample = 0;        // Of a larger one: half by the estimate's order, and half drawn with a fixed seed.
};

// Fills `folder`, smallest space first. A second run goes on where the first was stopped.
void compile_stock(const std::vector<KernelTask> &tasks, const fs::path &folder, const StockLimits &limits);

// Throws if it cannot be loaded.
std::shared_ptr<void> open_library(const fs::path &file);

// The default comes first.
class Stock {
public:
    static bool exists(const fs::path &folder, const KernelTask &task);
    Stock(const fs::path &folder, const KernelTask &task);

    size_t size() const { return rows_.size(); }
    // As to_string() spells it.
    std::string schedule(size_t index) const { return rows_[index].kernels->schedule; }
    bool has_code(size_t index) const { return rows_[index].kernels->function != nullptr; }
    // In processor time, which other work on the machine does not lengthen. 0 for the general kernel.
    double compile_seconds(size_t index) const;
    // Holds that one kernel. It must not outlive this.
    pooltune::Context context(size_t index, int threads) const;

private:
    Target target_;
    std::shared_ptr<void> library_;
    std::vector<pooltune_kernels> rows_;
    std::map<std::string, double> compile_seconds_;
};

}  // namespace pooltune::internal
