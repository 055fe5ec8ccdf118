// The context's own threads.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/affinity.h"

namespace pooltune::internal {

constexpr int max_threads = 256;

// The CPUs that this process may use, by its affinity mask and its cgroup's quota.
int available_threads();

// Offers work to helper threads, but never waits for one to show up. OpenMP's barrier does wait, which costs a
// scheduler tick (3 ms against a 15 us call) whenever another process holds a core. oneTBB avoids that, but does not
// survive fork.
class ThreadPool {
public:
    using Work = void (*)(void *data, int32_t worker);

    ThreadPool() = default;
    ThreadPool(const ThreadPool &) = delete;
    ThreadPool &operator=(const ThreadPool &) = delete;
    ~ThreadPool();

    // Calls work(data, 0) on this thread, and work(data, i) on each helper 0 < i < workers that arrives before that
    // call returns. So worker 0 must be able to do the whole job, which it does if another caller has the helpers.
    // Helpers start on first use, and again in a forked child.
    void offer(int workers, Work work, void *data);

private:
    class Crew;
    Crew *crew();

    // Helpers get the CPUs of the thread that made the pool. The first caller may be pinned to one.
    Affinity cpus_;
    pid_t process_ = getpid();
    std::atomic<Crew *> crew_ = nullptr;
};

}  // namespace pooltune::internal
