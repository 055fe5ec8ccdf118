// Holds an executor that is made by the first thread to need it.
#pragma once

#include <atomic>

#include "runtime/executor.h"

namespace pooltune::internal {

// It has no lock for a fork to inherit: threads that race each make one, and all but the first throw theirs away.
class ExecutorSlot {
public:
    ExecutorSlot() = default;
    ExecutorSlot(const ExecutorSlot &) = delete;
    ExecutorSlot &operator=(const ExecutorSlot &) = delete;
    ~ExecutorSlot() { delete executor_.load(); }

    template <class Make>
    const Executor &get(Make make) const {
        const Executor *held = executor_.load(std::memory_order_acquire);
        if (held != nullptr) return *held;
        std::unique_ptr<Executor> made = make();
        return executor_.compare_exchange_strong(held, made.get()) ? *made.release() : *held;
    }

private:
    mutable std::atomic<const Executor *> executor_ = nullptr;
};

}  // namespace pooltune::internal
