// Runs a CPU kernel on as many threads as pay, with the scratch memory that they need.
#include <cmath>

#include "runtime/context.h"
#include "runtime/executor.h"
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

std::byte *bytes_of(const Region &region) {
    return static_cast<std::byte *>(const_cast<void *>(region.start));
}

class CpuExecutor final : public Executor {
public:
    CpuExecutor(Context &context, const PassToRun &job)
        : context_(context),
          kernel_(job.built != nullptr ? make_tuned_kernel(job.view, job.pass, *job.built)
                                       : make_general_kernel(job.view, job.pass, context.target)),
          workers_(useful_workers(job.problem, job.view, job.pass, *kernel_, context.threads)),
          workspace_bytes_(workspace_for(workers_, kernel_->scratch_bytes())) {}

    size_t workspace_bytes() const override { return workspace_bytes_; }

    void run(const CallTensors &tensors, const pooltune_call &call) const override {
        const auto &[source, result, saved] = tensors;
        const Region own{"workspace", call.workspace,
                         call.workspace == nullptr ? 0 : static_cast<int64_t>(workspace_bytes_), 1};
        check_regions(std::array{source, result, saved, own});
        ScratchPool::Loan loan;
        if (workspace_bytes_ > 0 && call.workspace == nullptr) loan = context_.scratch.borrow();
        dispatch(*kernel_, {bytes_of(source), bytes_of(result), bytes_of(saved)}, workers_,
                 loan ? loan.get() : bytes_of(own), call, context_.pool);
    }

    std::string describe() const override {
        return concat("(", kernel_->describe(), ") on ", workers_, workers_ == 1 ? " thread" : " threads");
    }

private:
    Context &context_;
    std::unique_ptr<Kernel> kernel_;
    int workers_;
    size_t workspace_bytes_;
};

}  // namespace

std::unique_ptr<Executor> make_cpu_executor(Context &context, const PassToRun &job) {
    return std::make_unique<CpuExecutor>(context, job);
}

}  // namespace pooltune::internal
