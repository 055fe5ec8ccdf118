// Runs a pass's tuned or general kernel on the CPU.
#include <cmath>

#include "runtime/context.h"
#include "runtime/cpu_runner.h"
#include "runtime/indices/unpool.h"

namespace pooltune::internal {
namespace {

double work_of(const PassToRun &job) {
    const View &view = job.view;
    const double overlap = static_cast<double>(view.taps()) * static_cast<double>(view.item_outputs()) /
                           static_cast<double>(view.item_inputs());
    return static_cast<double>(job.problem.bytes_moved(job.pass)) * std::sqrt(std::max(overlap, 1.0));
}

class CpuExecutor final : public Executor {
public:
    CpuExecutor(Context &context, const PassToRun &job)
        : kernel_(job.built != nullptr ? make_tuned_kernel(job.view, job.pass, *job.built)
                                       : make_general_kernel(job.view, job.pass, context.target)),
          runner_(context, kernel_->units(), kernel_->scratch_bytes(), work_of(job)) {}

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
    if (job.view.op == Op::Unpool) return make_unpool_executor(context, job);
    return std::make_unique<CpuExecutor>(context, job);
}

}  // namespace pooltune::internal
