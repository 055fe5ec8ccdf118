#include "autotune/interrupt.h"

#include <sys/time.h>

#include <csignal>
#include <initializer_list>

namespace pooltune::internal {
namespace {

volatile std::sig_atomic_t noted = 0;

void note(int signal) {
    noted = signal;
}

}  // namespace

void catch_interrupts() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        // A signal that is ignored, as under nohup, stays so.
        if (std::signal(signal, note) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
}

void interrupt_after(double seconds) {
    std::signal(SIGALRM, note);
    const auto microseconds = static_cast<long>(seconds * 1e6) + 1;  // A time of 0 would stop the timer.
    const itimerval once{{}, {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &once, nullptr);
}

void check_interrupt() {
    if (const int signal = noted; signal != 0) {
        noted = 0;
        throw Interrupted{signal};
    }
}

}  // namespace pooltune::internal
