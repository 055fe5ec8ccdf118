// Runs a CPU kernel on as many threads as pay, with the scratch memory that they need.
#include <cmath>

#include "runtime/context.h"
#include "runtime/executor.h"
#include "runtime/failure.h"
#include "runtime/indices/indices.h"

namespace pooltune::internal {
namespace {

// Handing work to a spinning thread and collecting it takes about a microsecond, which is the time to move this much.
constexpr double min_bytes_per_worker = 48 << 10;

int useful_workers(double work, const Kernel &kernel, int threads) {
    const auto most = static_cast<double>(std::min<int64_t>(threads, kernel.units()));
    return static_cast<int>(std::clamp(work / min_bytes_per_worker, 1.0, most));
}

std::byte *bytes_of(const Region &region) {
    return static_cast<std::byte *>(const_cast<void *>(region.start));
}

class CpuExecutor final : public Executor {
public:
    // `work` is in bytes moved.
    CpuExecutor(Context &context, std::unique_ptr<Kernel> kernel, double work)
        : context_(context),
          kernel_(std::move(kernel)),
          workers_(useful_workers(work, *kernel_, context.threads)),
          workspace_bytes_(workspace_for(workers_, kernel_->scratch_bytes())) {}

    size_t workspace_bytes() const override { return workspace_bytes_; }

    void run(const CallTensors &tensors, const pooltune_call &call) const override {
        const auto &[source, result, saved, x, y] = tensors;
        const Region own{"workspace", call.workspace,
                         call.workspace == nullptr ? 0 : static_cast<int64_t>(workspace_bytes_), 1, true};
        check_regions(tensors);
        if (own.bytes > 0) {
            for (const Region &tensor : tensors) check_apart(own, tensor);
        }
        ScratchPool::Loan loan;
        if (workspace_bytes_ > 0 && call.workspace == nullptr) loan = context_.scratch.borrow();
        std::atomic<int64_t> bad_index = no_bad_index;
        dispatch(*kernel_, {bytes_of(source), bytes_of(result), bytes_of(saved), bytes_of(x), bytes_of(y), &bad_index},
                 workers_, loan ? loan.get() : bytes_of(own), call, context_.pool);
        if (bad_index != no_bad_index) refuse_index(tensors, bad_index);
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
    const View &view = job.view;
    auto kernel = view.op == Op::Unpool  ? make_unpool_kernel(view, job.pass, context.target)
                  : job.built != nullptr ? make_tuned_kernel(view, job.pass, *job.built)
                                         : make_general_kernel(view, job.pass, context.target);
    const double overlap = view.op == Op::Unpool
                               ? 1
                               : static_cast<double>(view.taps()) * static_cast<double>(view.item_outputs()) /
                                     static_cast<double>(view.item_inputs());
    const double work = static_cast<double>(job.problem.bytes_moved(job.pass)) * std::sqrt(std::max(overlap, 1.0));
    return std::make_unique<CpuExecutor>(context, std::move(kernel), work);
}

std::unique_ptr<Executor> make_cpu_executor(Context &context, const ConversionToRun &job) {
    const Problem &problem = job.problem;
    const int64_t bytes = problem.saved_bytes() + problem.output_elements() * index_bytes(problem.index_type);
    return std::make_unique<CpuExecutor>(context, make_conversion_kernel(problem, job.conversion, context.target),
                                         static_cast<double>(bytes));
}

}  // namespace pooltune::internal
