#include "autotune/interrupt.h"

#include <poll.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace pooltune::internal {
namespace {

volatile std::sig_atomic_t noted = 0;
bool watching_input = false;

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

void interrupt_at_end_of_input() {
    watching_input = true;
}

Alarm::Alarm(std::optional<double> seconds) {
    if (!seconds) return;
    std::signal(SIGALRM, note);
    const auto microseconds = static_cast<long>(*seconds * 1e6) + 1;  // A time of 0 would stop the timer.
    const itimerval once{{}, {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &once, nullptr);
}

Alarm::~Alarm() {
    const itimerval never{};
    setitimer(ITIMER_REAL, &never, nullptr);
    if (noted == SIGALRM) noted = 0;
}

void check_interrupt() {
    // Nothing more is sent, so only the end makes the input readable.
    if (pollfd input{STDIN_FILENO, POLLIN, 0}; watching_input && poll(&input, 1, 0) > 0) {
        watching_input = false;
        noted = SIGHUP;
    }
    if (const int signal = noted; signal != 0) {
        noted = 0;
        throw Interrupted{signal};
    }
}

}  // namespace pooltune::internal
