#include "runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "problem/arithmetic.h"
#include "runtime/cpu.h"

namespace pooltune::internal {
namespace {

// Long enough to bridge the gap between two layers of a model, short enough not to hold a core that others want.
constexpr std::chrono::microseconds spin_time{200};

template <class Ready>
bool spin_until(Ready ready) {
    if (ready()) return true;
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    do {
        for (int i = 0; i < 32; i++) {
            if (ready()) return true;
            pause_spinning();
        }
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
}

// Grows in the child of each fork.
int fork_count() {
    static std::atomic<int> count = 0;
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { count++; });
    return count.load(std::memory_order_relaxed);
}

}  // namespace

class ThreadPool::Crew {
public:
    explicit Crew(const Affinity &cpus) : cpus_(cpus) {}
    Crew(const Crew &) = delete;
    Crew &operator=(const Crew &) = delete;

    ~Crew() {
        stopping_ = true;
        state_ += job_unit;
        wake();
        for (std::thread &helper : helpers_) helper.join();
    }

    bool is_inherited() const { return forks_ != fork_count(); }

    void offer(int workers, Work work, void *data) {
        if (taken_.exchange(true, std::memory_order_acquire)) return work(data, 0);
        caller_cpu_.store(sched_getcpu(), std::memory_order_relaxed);
        hire(workers - 1);
        workers_ = workers;
        work_ = work;
        data_ = data;
        state_ += job_unit + open_flag;
        if (sleepers_ > 0) wake();
        work(data, 0);
        state_ -= open_flag;
        while (!spin_until([&] { return state_ % open_flag == 0; })) std::this_thread::yield();
        taken_.store(false, std::memory_order_release);
    }

private:
    // state_ packs the job's number, whether helpers may still join it, and how many are inside it.
    static constexpr uint64_t open_flag = 1 << 16;
    static constexpr uint64_t job_unit = 2 * open_flag;

    void hire(size_t count) {
        if (helpers_.size() >= count || cannot_hire_) return;
        sigset_t all, before;  // Helpers inherit this mask, so the host's signals go to the host's threads.
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        try {
            while (helpers_.size() < count) {
                helpers_.emplace_back(&Crew::serve, this, static_cast<int>(helpers_.size()) + 1, state_ / job_unit);
            }
        } catch (const std::exception &) {
            cannot_hire_ = true;  // The threads that exist give the same result.
        }
        pthread_sigmask(SIG_SETMASK, &before, nullptr);
    }

    void wake() {
        const std::lock_guard lock(mutex_);
        wakeup_.notify_all();
    }

    void serve(int worker, uint64_t job) {
        cpus_.apply();
        const auto has_news = [&] { return state_ / job_unit != job; };
        while (!stopping_) {
            std::optional<AwayFrom> away;  // Until after the job, which should not wait for system calls.
            if (sched_getcpu() == caller_cpu_ || !spin_until(has_news)) {
                away.emplace(caller_cpu_);
                std::unique_lock lock(mutex_);
                sleepers_++;
                wakeup_.wait(lock, has_news);
                sleepers_--;
            }
            uint64_t state = state_;
            while ((state & open_flag) != 0 && !state_.compare_exchange_weak(state, state + 1)) {
            }
            job = state / job_unit;
            if ((state & open_flag) == 0) continue;
            if (worker < workers_) work_(data_, worker);
            state_--;
        }
    }

    // What helpers poll and then read shares one cache line.
    alignas(64) std::atomic<uint64_t> state_ = 0;
    Work work_ = nullptr;
    void *data_ = nullptr;
    int workers_ = 0;
    std::atomic<int> sleepers_ = 0, caller_cpu_ = -1;
    std::atomic<bool> stopping_ = false;

    alignas(64) std::atomic<bool> taken_ = false;
    bool cannot_hire_ = false;
    int forks_ = fork_count();
    Affinity cpus_;
    std::vector<std::thread> helpers_;
    std::mutex mutex_;
    std::condition_variable wakeup_;
};

// An inherited crew is abandoned, here and below: its threads are gone and its mutex may be held for ever.
ThreadPool::~ThreadPool() {
    if (Crew *crew = crew_; crew != nullptr && !crew->is_inherited()) delete crew;
}

ThreadPool::Crew *ThreadPool::crew() {
    Crew *current = crew_;
    if (current != nullptr && !current->is_inherited()) return current;
    auto fresh = std::make_unique<Crew>(getpid() == process_ ? cpus_ : Affinity());
    return crew_.compare_exchange_strong(current, fresh.get()) ? fresh.release() : current;
}

void ThreadPool::offer(int workers, Work work, void *data) {
    crew()->offer(workers, work, data);
}

int available_threads() {
    const int allowed = Affinity().count();
    int64_t count = allowed > 0 ? allowed : max_threads;  // A mask holds only 1,024 CPUs.
    int64_t quota = 0;
    int64_t period = 0;
    if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
        count = std::min(count, ceil_div(quota, period));
    }
    return static_cast<int>(std::clamp<int64_t>(count, 1, max_threads));
}

}  // namespace pooltune::internal
