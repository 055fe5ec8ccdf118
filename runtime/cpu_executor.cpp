// Runs a pass's tuned or general kernel on the CPU.
#include <cmath>

#include "runtime/configured.h"
#include "runtime/context.h"
#include "runtime/cpu_runner.h"
#include "runtime/indices/unpool.h"
#include "runtime/parts.h"

namespace pooltune::internal {
namespace {

double work_of(const PassToRun &job) {
    const View &view = job.view;
    const double overlap = static_cast<double>(view.taps()) * static_cast<double>(view.item_outputs()) /
                           static_cast<double>(view.item_inputs());
    return static_cast<double>(job.problem.bytes_moved(job.pass)) * std::sqrt(std::max(overlap, 1.0));
}

std::unique_ptr<Kernel> best_general_kernel(const View &view, Pass pass, Target limit) {
    const Target target = general_target(limit, view.dtype);  // It throws if there are none.
    if constexpr (configured::general_kernels) return make_general_kernel(view, pass, target);
    return nullptr;
}

class CpuExecutor final : public Executor {
public:
    CpuExecutor(Context &context, const PassToRun &job)
        : kernel_(job.built != nullptr ? make_tuned_kernel(job.view, job.pass, *job.built)
                                       : best_general_kernel(job.view, job.pass, context.target)),
          runner_(context, kernel_->units(), kernel_->scratch_bytes(), work_of(job), kernel_->shared_bytes()) {}

    size_t workspace_bytes() const override { return runner_.workspace_bytes(); }
    void run(const CallTensors &tensors, const pooltune_call &call) const override {
        runner_.run(*kernel_, tensors, call);
    }
    std::string describe() const override { return runner_.describe(*kernel_); }

private:
    std::unique_ptr<Kernel> kernel_;
    CpuRunner runner_;
};

}  // namespace

std::unique_ptr<Executor> make_cpu_executor(Context &context, const PassToRun &job) {
    if (configured::general_kernels && job.view.op == Op::Unpool) return make_unpool_executor(context, job);
    return std::make_unique<CpuExecutor>(context, job);
}

}  // namespace pooltune::internal
