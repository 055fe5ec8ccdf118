#include "runtime/plan.h"

#include <cmath>

#include "runtime/failure.h"

namespace pooltune::internal {
namespace {

// Handing work to a spinning thread and collecting it takes about a microsecond, which is the time to move this much.
constexpr double min_bytes_per_worker = 48 << 10;

int useful_workers(const Problem &problem, const View &view, Pass pass, const Kernel &kernel, int threads) {
    const double overlap = static_cast<double>(view.taps()) * static_cast<double>(view.item_outputs()) /
                           static_cast<double>(view.item_inputs());
    const double work = static_cast<double>(problem.bytes_moved(pass)) * std::sqrt(std::max(overlap, 1.0));
    const auto most = static_cast<double>(std::min<int64_t>(threads, kernel.units()));
    return static_cast<int>(std::clamp(work / min_bytes_per_worker, 1.0, most));
}

struct Region {
    const char *name;
    const void *start;
    int64_t bytes;
    int alignment;

    uintptr_t address() const { return reinterpret_cast<uintptr_t>(start); }
};

void check_regions(const std::array<Region, 4> &regions) {
    for (size_t i = 0; i < regions.size(); i++) {
        const Region &a = regions[i];
        if (a.bytes == 0) continue;
        if (a.start == nullptr) throw Failure(POOLTUNE_INVALID_ARGUMENT, a.name, " is null, but this pass needs it");
        if ((a.address() & (a.alignment - 1)) != 0) {
            throw Failure(POOLTUNE_INVALID_ARGUMENT, a.name, " is not aligned to its ", a.alignment, "-byte elements");
        }
        for (size_t j = 0; j < i; j++) {
            const Region &b = regions[j];
            if (b.bytes > 0 && a.address() < b.address() + b.bytes && b.address() < a.address() + a.bytes) {
                throw Failure(POOLTUNE_INVALID_ARGUMENT, a.name, " (", a.bytes, " bytes) overlaps ", b.name, " (",
                              b.bytes, " bytes), but pooling cannot run in place");
            }
        }
    }
}

}  // namespace

Plan::Plan(std::shared_ptr<Context> context, const Problem &problem, int64_t passes, bool require_tuned)
    : context_(std::move(context)),
      problem_(problem),
      view_(make_view(problem)),
      signature_(signature(view_)),
      require_tuned_(require_tuned) {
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
    choice.tuned = context_->registry.find(signature_, view_.outer, pass, context_->target);
    if (view_.is_empty() || (require_tuned_ && choice.tuned == nullptr)) return choice;
    choice.kernel = choice.tuned != nullptr && choice.tuned->function != nullptr
                        ? make_tuned_kernel(view_, pass, *choice.tuned)
                        : make_general_kernel(view_, pass, context_->target);
    choice.workers = useful_workers(problem_, view_, pass, *choice.kernel, context_->threads);
    choice.workspace_bytes = workspace_for(choice.workers, choice.kernel->scratch_bytes());
    return choice;
}

std::string Plan::explain_miss(Pass pass) const {
    return context_->registry.explain_miss(signature_, kernel_pass(problem_.op, pass), context_->target);
}

void Plan::check_tuned(Pass pass) const {
    if (!require_tuned_ || is_tuned(pass) || view_.is_empty()) return;
    throw Failure(POOLTUNE_NOT_TUNED, "require_tuned is set, but ", name(pass), " of ", signature_,
                  " has no tuned kernel: ", explain_miss(pass));
}

size_t Plan::workspace_bytes() const {
    size_t most = 0;
    for (const Choice &choice : choices_) most = std::max(most, choice.workspace_bytes);
    return most;
}

Tensors Plan::checked_tensors(Pass pass, const pooltune_call &call) const {
    const size_t workspace = call.workspace == nullptr ? 0 : choice(pass).workspace_bytes;
    if (call.workspace_bytes < workspace) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, "workspace_bytes is ", call.workspace_bytes, ", but this plan needs ",
                      workspace_bytes());
    }
    const bool back = pass == Pass::Backward;
    const int element = element_bytes(problem_.dtype);
    check_regions(
        {{{back ? "dx" : "x", back ? call.dx : call.x, problem_.input_elements() * element, element},
          {back ? "dy" : "y", back ? call.dy : call.y, problem_.output_elements() * element, element},
          {"saved", call.saved, pass == Pass::Forward ? 0 : problem_.saved_bytes(), position_bytes(problem_.taps())},
          {"workspace", call.workspace, static_cast<int64_t>(workspace), 1}}});
    return {.source = static_cast<const std::byte *>(back ? call.dy : call.x),
            .result = static_cast<std::byte *>(back ? call.dx : call.y),
            .saved = static_cast<std::byte *>(call.saved)};
}

void Plan::run(Pass pass, const pooltune_call &call) const {
    const Choice &chosen = choice(pass);
    if (!chosen.wanted) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, name(pass), " is not among the passes that this plan was made for");
    }
    if (!chosen.kernel) return check_tuned(pass);
    const Tensors tensors = checked_tensors(pass, call);
    ScratchPool::Loan loan;
    if (chosen.workspace_bytes > 0 && call.workspace == nullptr) loan = context_->scratch.borrow();
    std::byte *workspace = loan ? loan.get() : static_cast<std::byte *>(call.workspace);
    dispatch(*chosen.kernel, tensors, chosen.workers, workspace, call, context_->pool);
}

const std::string &Plan::explain() const {
    std::call_once(explained_, [&] {
        std::string text = concat(signature_, " outer=", view_.outer, "\n");
        for (const Pass pass : all_passes) {
            const Choice &chosen = choice(pass);
            if (!chosen.wanted) continue;
            text += concat("  ", name(pass), ": ");
            if (!chosen.kernel) {
                text += view_.is_empty() ? "nothing to compute\n" : concat("refused, since ", explain_miss(pass), "\n");
                continue;
            }
            const std::string how = concat(" (", chosen.kernel->describe(), ") on ", chosen.workers,
                                           chosen.workers == 1 ? " thread" : " threads");
            text +=
                chosen.tuned != nullptr
                    ? concat("tuned kernel '", chosen.tuned->workload, "' for ", chosen.tuned->target, how, "\n")
                    : concat("general kernel for ", name(context_->target), how, ", since ", explain_miss(pass), "\n");
        }
        explanation_ = std::move(text);
    });
    return explanation_;
}

}  // namespace pooltune::internal
