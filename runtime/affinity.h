// Which CPUs a thread may run on. Where Linux will not say or change that, only speed suffers.
#pragma once

#include <sched.h>
#include <unistd.h>

namespace pooltune::internal {

class Affinity {
public:
    // 0 is the calling thread.
    explicit Affinity(pid_t thread = 0) { sched_getaffinity(thread, sizeof cpus_, &cpus_); }

    int count() const { return CPU_COUNT(&cpus_); }
    Affinity without(int cpu) const {
        Affinity others = *this;
        if (cpu >= 0) CPU_CLR(cpu, &others.cpus_);
        return others;
    }
    // To the calling thread. Does nothing if there are no CPUs.
    void apply() const { sched_setaffinity(0, sizeof cpus_, &cpus_); }
    bool operator==(const Affinity &other) const { return CPU_EQUAL(&cpus_, &other.cpus_); }

private:
    cpu_set_t cpus_{};
};

// Keeps this thread off one CPU for a while. Linux often wakes a thread on its waker's CPU, above all in a virtual
// machine, where an idle CPU looks unavailable. The two then take turns for milliseconds.
class AwayFrom {
public:
    explicit AwayFrom(int cpu) : others_(allowed_.without(cpu)) { others_.apply(); }
    AwayFrom(const AwayFrom &) = delete;
    AwayFrom &operator=(const AwayFrom &) = delete;
    // If someone has moved this thread meanwhile, or the whole process to these same CPUs, their choice stands.
    ~AwayFrom() {
        const Affinity process(getpid());
        if (Affinity() == others_ && (process == process_ || process != others_)) allowed_.apply();
    }

private:
    Affinity process_{getpid()}, allowed_, others_;
};

}  // namespace pooltune::internal
