#include "runtime/cpu_runner.h"

#include "problem/text.h"
#include "runtime/context.h"

namespace pooltune::internal {
namespace {

// Handing work to a spinning thread and collecting it takes about a microsecond, which is the time to move this much.
constexpr double min_bytes_per_worker = 48 << 10;

int useful_workers(double work, int64_t units, int threads) {
    const auto most = static_cast<double>(std::min<int64_t>(threads, units));
    return static_cast<int>(std::clamp(work / min_bytes_per_worker, 1.0, most));
}

std::byte *bytes_of(const Region &region) {
    return static_cast<std::byte *>(const_cast<void *>(region.start));
}

}  // namespace

CpuRunner::CpuRunner(Context &context, int64_t units, size_t scratch_bytes, double work, size_t shared_bytes)
    : context_(context),
      workers_(useful_workers(work, units, context.threads)),
      workspace_bytes_(workspace_for(workers_, scratch_bytes, shared_bytes)) {}

void CpuRunner::run(const Kernel &kernel, const CallTensors &tensors, const pooltune_call &call) const {
    check_regions(tensors);
    ScratchPool::Loan loan;
    if (workspace_bytes_ > 0 && call.workspace == nullptr) {
        loan = context_.scratch.borrow(workspace_bytes_);
    } else if (workspace_bytes_ > 0) {
        const Region own{"workspace", call.workspace, static_cast<int64_t>(workspace_bytes_), 1, true};
        for (const Region &tensor : tensors) check_apart(own, tensor);
    }
    const auto &[source, result, saved, x, y] = tensors;
    dispatch(kernel, {bytes_of(source), bytes_of(result), bytes_of(saved), bytes_of(x), bytes_of(y)}, workers_,
             loan ? loan->start.get() : static_cast<std::byte *>(call.workspace), call, context_.pool);
}

std::string CpuRunner::describe(const Kernel &kernel) const {
    return concat("(", kernel.describe(), ") on ", workers_, workers_ == 1 ? " thread" : " threads");
}

}  // namespace pooltune::internal
