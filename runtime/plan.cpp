#include "runtime/plan.h"

#include "runtime/failure.h"
#include "runtime/gpu/cuda_driver.h"

namespace pooltune::internal {

Plan::Plan(std::shared_ptr<Context> context, const Problem &problem, Target target, int64_t passes, bool require_tuned)
    : context_(std::move(context)),
      target_(target),
      problem_(problem),
      keys_(context_->registry.keys(problem)),
      require_tuned_(require_tuned) {
    // A missing driver is reported here, even if the tensors are empty.
    if (target == Target::Cuda) cuda::driver();
    if (target == Target::OpenCl) opencl::driver();
    bool any_tuned = false;
    for (const Pass pass : all_passes) {
        if (passes != 0 && (passes & flag(pass)) == 0) continue;
        choices_[static_cast<int>(pass)] = choose(kernel_pass(problem.op, pass));
        if (passes != 0) check_tuned(pass);
        any_tuned = any_tuned || is_tuned(pass);
    }
    if (!any_tuned) check_tuned(Pass::Forward);
    if (workspace_bytes() > 0) context_->scratch.borrow();  // So that the first call finds a block waiting.
}

Plan::Choice Plan::choose(Pass pass) const {
    Choice choice;
    choice.wanted = true;
    const auto key = std::ranges::find_if(keys_, [&](const Key &candidate) {
        choice.tuned = context_->registry.find(candidate, pass, target_);
        return choice.tuned != nullptr;
    });
    if (view().is_empty() || (require_tuned_ && choice.tuned == nullptr)) return choice;
    const bool built = choice.tuned != nullptr && choice.tuned->function != nullptr;
    const PassToRun job{problem_, built ? key->view : view(), pass, built ? choice.tuned : nullptr, require_tuned_};
    choice.executor = target_ == Target::Cuda     ? make_cuda_executor(job)
                      : target_ == Target::OpenCl ? make_opencl_executor(*context_, job)
                                                  : make_cpu_executor(*context_, job);
    choice.workspace_bytes = choice.executor->workspace_bytes();
    return choice;
}

std::string Plan::explain_miss(Pass pass) const {
    return context_->registry.explain_miss(keys_, kernel_pass(problem_.op, pass), target_);
}

void Plan::check_tuned(Pass pass) const {
    if (!require_tuned_ || is_tuned(pass) || view().is_empty()) return;
    throw Failure(POOLTUNE_NOT_TUNED, "require_tuned is set, but ", name(pass), " of ", keys_.front().signature,
                  " has no tuned kernel: ", explain_miss(pass));
}

size_t Plan::workspace_bytes() const {
    size_t most = 0;
    for (const Choice &choice : choices_) most = std::max(most, choice.workspace_bytes);
    return most;
}

void Plan::run(Pass pass, const pooltune_call &call) const {
    const Choice &chosen = choice(pass);
    if (!chosen.wanted) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, name(pass), " is not among the passes that this plan was made for");
    }
    if (!chosen.executor) return check_tuned(pass);
    if (call.workspace != nullptr && call.workspace_bytes < chosen.workspace_bytes) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, "workspace_bytes is ", call.workspace_bytes, ", but this plan needs ",
                      workspace_bytes());
    }
    if (call.stream != nullptr && !is_gpu(target_)) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT,
                      "stream is set, but this plan is for the CPU: set the problem's device");
    }
    chosen.executor->run(call_tensors(problem_, pass, call), call);
}

const std::string &Plan::explain() const {
    std::call_once(explained_, [&] {
        std::string text = concat(keys_.front().signature, " outer=", view().outer, "\n");
        for (const Pass pass : all_passes) {
            const Choice &chosen = choice(pass);
            if (!chosen.wanted) continue;
            text += concat("  ", name(pass), ": ");
            if (!chosen.executor) {
                text +=
                    view().is_empty() ? "nothing to compute\n" : concat("refused, since ", explain_miss(pass), "\n");
                continue;
            }
            const std::string how = concat(" ", chosen.executor->describe());
            text += chosen.tuned != nullptr
                        ? concat("tuned kernel '", chosen.tuned->workload,
                                 chosen.tuned->sizes != nullptr ? "' of any size for " : "' for ", chosen.tuned->target,
                                 how, "\n")
                        : concat("general kernel for ", name(target_), how, ", since ", explain_miss(pass), "\n");
        }
        explanation_ = std::move(text);
    });
    return explanation_;
}

}  // namespace pooltune::internal
