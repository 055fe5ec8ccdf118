#include "runtime/plan.h"

#include "runtime/configured.h"
#include "runtime/failure.h"
#include "runtime/gpu/cuda_driver.h"
#include "runtime/parts.h"

namespace pooltune::internal {
namespace {

Problem with_first_ties(Problem problem) {
    problem.ties = Ties::First;
    return problem;
}

// The CPU's unpool goes with the general kernels, but has no tiers or types to trim.
bool is_plain_code(const Problem &problem, Target target) {
    return configured::general_kernels && problem.op == Op::Unpool && !is_gpu(target);
}

template <class Job>
std::unique_ptr<Executor> make_executor(Context &context, Target target, const Job &job) {
    if (configured::cuda && target == Target::Cuda) return make_cuda_executor(job);
    if (configured::opencl && target == Target::OpenCl) return make_opencl_executor(context, job);
    return make_cpu_executor(context, job);
}

[[noreturn]] void refuse_pass(pooltune_status status, const Problem &problem, Pass pass) {
    throw Failure(status, name(pass), " is not among the passes ",
                  problem.has(pass) ? "that this plan was made for" : "of this problem: ", problem.lacks(pass));
}

}  // namespace

Plan::Plan(std::shared_ptr<Context> context, const Problem &problem, Target target, int64_t passes, bool require_tuned)
    : context_(std::move(context)),
      target_(target),
      problem_(problem),
      keys_(context_->registry.keys(with_first_ties(problem))),
      no_general_(is_plain_code(problem, target) ? "" : why_no_general(target, problem.dtype)),
      require_tuned_(require_tuned || !no_general_.empty()) {
    require_device(target);
    // A missing driver is reported here, even if the tensors are empty.
    if (configured::cuda && target == Target::Cuda) cuda::driver();
    if (configured::opencl && target == Target::OpenCl) opencl::driver();
    if (problem.ties != Ties::First) tie_keys_ = context_->registry.keys(problem);
    bool any_tuned = false;

    for (const Pass pass : all_passes) {
        if (passes != 0 ? (passes & flag(pass)) == 0 : !problem.has(pass)) continue;
        if (!problem.has(pass)) refuse_pass(POOLTUNE_INVALID_PROBLEM, problem, pass);
        wanted_ |= flag(pass);
        choose(kernel_pass(problem.op, pass));
        if (passes != 0) check_tuned(pass);
        any_tuned = any_tuned || is_tuned(pass);
    }
    if (!any_tuned) check_tuned(Pass::Forward);
    // Few plans that could run it from saved positions ever run backward_from_xy, and it may need much memory.
    prepared_ = passes == 0 && is_wanted(Pass::Backward) ? wanted_ & ~flag(Pass::BackwardFromXY) : wanted_;
    // This makes the executors, and leaves a block waiting for the first call.
    if (const size_t bytes = workspace_bytes(); bytes > 0 && !is_gpu(target)) context_->scratch.borrow(bytes);
}

void Plan::choose(Pass pass) {
    Choice &choice = choices_[static_cast<int>(pass)];
    if (choice.view != nullptr) return;
    const auto key = std::ranges::find_if(keys(pass), [&](const Key &candidate) {
        choice.tuned = context_->registry.find(candidate, pass, target_);
        return choice.tuned != nullptr;
    });
    if (view().is_empty() || (require_tuned_ && choice.tuned == nullptr)) return;
    choice.view = choice.tuned != nullptr && choice.tuned->function != nullptr ? &key->view : &keys(pass).front().view;
}

const Executor &Plan::executor(Pass pass) const {
    const Choice &chosen = choice(pass);
    return chosen.executor.get([&] {
        const bool built = chosen.tuned != nullptr && chosen.tuned->function != nullptr;
        const PassToRun job{problem_, *chosen.view, kernel_pass(problem_.op, pass), built ? chosen.tuned : nullptr,
                            require_tuned_};
        return make_executor(*context_, target_, job);
    });
}

std::string Plan::explain_miss(Pass pass) const {
    return context_->registry.explain_miss(keys(pass), kernel_pass(problem_.op, pass), target_);
}

void Plan::check_tuned(Pass pass) const {
    if (!require_tuned_ || is_tuned(pass) || view().is_empty()) return;
    throw Failure(POOLTUNE_NOT_TUNED, no_general_.empty() ? "require_tuned is set, but " : no_general_ + ", and ",
                  name(pass), " of ", keys(pass).front().signature, " has no tuned kernel: ", explain_miss(pass));
}

void Plan::check_stream(const pooltune_call &call) const {
    if (call.stream == nullptr || is_gpu(target_)) return;
    throw Failure(POOLTUNE_INVALID_ARGUMENT, "stream is set, but this plan is for the CPU: set the problem's device");
}

size_t Plan::workspace_bytes() const {
    size_t most = 0;
    for (const Pass pass : all_passes) {
        if (is_prepared(pass) && choice(pass).view != nullptr) most = std::max(most, executor(pass).workspace_bytes());
    }
    return most;
}

void Plan::run(Pass pass, const pooltune_call &call) const {
    if (!is_wanted(pass)) refuse_pass(POOLTUNE_INVALID_ARGUMENT, problem_, pass);
    if (choice(pass).view == nullptr) return check_tuned(pass);
    const Executor &chosen = executor(pass);
    if (call.workspace != nullptr && call.workspace_bytes < chosen.workspace_bytes()) {
        if (!is_prepared(pass) && !is_gpu(target_)) {
            pooltune_call borrowing = call;
            borrowing.workspace = nullptr;
            return run(pass, borrowing);
        }
        throw Failure(POOLTUNE_INVALID_ARGUMENT, "workspace_bytes is ", call.workspace_bytes, ", but this plan needs ",
                      workspace_bytes());
    }
    check_stream(call);
    chosen.run(call_tensors(problem_, pass, call), call);
}

void Plan::convert(Conversion conversion, const pooltune_call &call, const void *indices) const {
    if (problem_.op != Op::Max) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, "this plan is for ", name(problem_.op),
                      ", but only max has positions to convert");
    }
    if (view().is_empty()) return;
    check_stream(call);
    const Executor &chosen = conversions_[static_cast<int>(conversion)].get([&] {
        const ConversionToRun job{problem_, conversion};
        return make_executor(*context_, target_, job);
    });
    chosen.run(call_tensors(problem_, conversion, call, indices), call);
}

const std::string &Plan::explain() const {
    std::call_once(explained_, [&] {
        std::string text = concat(keys(Pass::BackwardFromXY).front().signature, " outer=", view().outer, "\n");
        for (const Pass pass : all_passes) {
            const Choice &chosen = choice(pass);
            if (!is_wanted(pass)) continue;
            text += concat("  ", name(pass), ": ");
            if (chosen.view == nullptr) {
                text +=
                    view().is_empty() ? "nothing to compute\n" : concat("refused, since ", explain_miss(pass), "\n");
                continue;
            }
            const std::string how = concat(" ", executor(pass).describe());
            text +=
                chosen.tuned != nullptr
                    ? concat("tuned kernel '", chosen.tuned->workload,
                             chosen.tuned->sizes != nullptr ? "' of any size for " : "' for ", chosen.tuned->target,
                             how, "\n")
                    : concat("general kernel for ",
                             name(is_plain_code(problem_, target_) ? target_ : general_target(target_, problem_.dtype)),
                             how, ", since ", explain_miss(pass), "\n");
        }
        explanation_ = std::move(text);
    });
    return explanation_;
}

}  // namespace pooltune::internal
