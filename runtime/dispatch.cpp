#include "runtime/dispatch.h"

#include <array>
#include <atomic>

#include "runtime/cpu.h"

namespace pooltune::internal {
namespace {

size_t scratch_pitch(size_t scratch_bytes) {
    return round_up(static_cast<int64_t>(scratch_bytes), scratch_alignment);
}

// Each worker starts on its own consecutive share, so that it finds the same data in its cache call after call. It
// then takes chunks from the far end of the others' shares, which covers for workers that are late or never come.
class Job {
public:
    Job(const Kernel &kernel, const Tensors &tensors, Range units, int workers, std::byte *scratch)
        : kernel_(kernel), tensors_(tensors), workers_(workers), units_(units), scratch_(scratch) {
        for (int i = 0; i < workers; i++) shares_[i].claims = 0;
    }

    static void work(void *job, int32_t worker) { static_cast<Job *>(job)->work(worker); }

private:
    static constexpr uint32_t chunks = 8;  // In each share.
    static constexpr uint32_t from_back = 1 << 16;

    struct alignas(64) Share {
        uint32_t claims;  // Those from the front, plus from_back times those from the back.
    };

    void work(int worker) {
        const DefaultFloatMode mode;
        std::byte *scratch = scratch_ + worker * scratch_pitch(kernel_.scratch_bytes());
        for (int step = 0; step < workers_; step++) {
            const int owner = (worker + step) % workers_;
            const std::atomic_ref claims(shares_[owner].claims);
            while (true) {
                const uint32_t before = claims.fetch_add(step == 0 ? 1 : from_back, std::memory_order_relaxed);
                const uint32_t front = before % from_back;
                const uint32_t back = before / from_back;
                if (front + back >= chunks) break;
                const int64_t chunk = int64_t{owner} * chunks + (step == 0 ? front : chunks - 1 - back);
                const Range units{boundary(chunk), boundary(chunk + 1)};
                if (units.size() > 0) kernel_.run(tensors_, units, scratch);
            }
        }
    }

    // Rounds up, so that a share with few units has them at its front, where the owner gets there first.
    int64_t boundary(int64_t chunk) const {
        const int64_t total = int64_t{workers_} * chunks;
        return units_.begin + units_.size() / total * chunk + ceil_div(units_.size() % total * chunk, total);
    }

    const Kernel &kernel_;
    Tensors tensors_;
    int workers_;
    Range units_;
    std::byte *scratch_;
    std::array<Share, max_threads> shares_;
};

}  // namespace

size_t workspace_for(int workers, size_t scratch_bytes, size_t shared_bytes) {
    const size_t bytes = workers * scratch_pitch(scratch_bytes) + shared_bytes;
    return bytes == 0 ? 0 : bytes + scratch_alignment;
}

void dispatch(const Kernel &kernel, Tensors tensors, int workers, std::byte *workspace, const pooltune_call &call,
              ThreadPool &pool) {
    std::byte *scratch = workspace + -reinterpret_cast<uintptr_t>(workspace) % scratch_alignment;
    if (workspace != nullptr) tensors.shared = scratch + workers * scratch_pitch(kernel.scratch_bytes());
    const int64_t units = kernel.units();
    if (workers == 1) {
        const DefaultFloatMode mode;
        return kernel.run(tensors, {0, units}, scratch);
    }
    for (Range phase; phase.end < units;) {
        phase = {phase.end, kernel.phase_end(phase.end)};
        Job job(kernel, tensors, phase, workers, scratch);
        if (call.parallel_for != nullptr) {
            call.parallel_for(call.pool, workers, Job::work, &job);
        } else {
            pool.offer(workers, Job::work, &job);
        }
    }
}

}  // namespace pooltune::internal
