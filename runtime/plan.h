// A problem with a kernel chosen for each pass. All lookup happens when it is made.
#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "runtime/context.h"
#include "runtime/executor_slot.h"

namespace pooltune::internal {

// A pass's POOLTUNE_PASS_ flag.
constexpr int64_t flag(Pass pass) {
    return int64_t{1} << static_cast<int>(pass);
}

class Plan {
public:
    // `target` is a GPU's or the context's own. `passes` and `require_tuned` are those of pooltune_problem.
    Plan(std::shared_ptr<Context> context, const Problem &problem, Target target, int64_t passes, bool require_tuned);

    void run(Pass pass, const pooltune_call &call) const;
    void convert(Conversion conversion, const pooltune_call &call, const void *indices) const;

    const Problem &problem() const { return problem_; }
    size_t workspace_bytes() const;
    bool is_tuned(Pass pass) const { return is_wanted(pass) && choice(pass).tuned != nullptr; }
    const std::string &explain() const;

private:
    struct Choice {
        const pooltune_kernel *tuned = nullptr;
        const View *view = nullptr;  // Null if there is nothing to compute or the pass may not run.
        ExecutorSlot executor;
    };

    bool is_wanted(Pass pass) const { return (wanted_ & flag(pass)) != 0; }
    bool is_prepared(Pass pass) const { return (prepared_ & flag(pass)) != 0; }
    const Choice &choice(Pass pass) const { return choices_[static_cast<int>(kernel_pass(problem_.op, pass))]; }
    const std::vector<Key> &keys(Pass pass) const {
        return pass == Pass::BackwardFromXY && !tie_keys_.empty() ? tie_keys_ : keys_;
    }
    const View &view() const { return keys_.front().view; }
    void choose(Pass pass);
    const Executor &executor(Pass pass) const;
    void check_stream(const pooltune_call &call) const;
    std::string explain_miss(Pass pass) const;
    void check_tuned(Pass pass) const;

    std::shared_ptr<Context> context_;
    Target target_;
    Problem problem_;
    std::vector<Key> keys_;      // The first is for the exact size.
    std::vector<Key> tie_keys_;  // Those of backward_from_xy, if `ties` makes them differ.
    int64_t wanted_ = 0;
    int64_t prepared_ = 0;    // Those passes whose executors are made with the plan, and which its workspace covers.
    std::string no_general_;  // If the runtime lacks the general kernels, why. That acts as require_tuned does.
    bool require_tuned_;
    std::array<Choice, all_passes.size()> choices_;  // By kernel_pass().
    std::array<ExecutorSlot, 2> conversions_;
    mutable std::once_flag explained_;
    mutable std::string explanation_;
};

}  // namespace pooltune::internal
