#include "autotune/interrupt.h"

#include <csignal>
#include <initializer_list>

namespace pooltune::internal {
namespace {

volatile std::sig_atomic_t noted = 0;

}  // namespace

void catch_interrupts() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        // A signal that is ignored, as under nohup, stays so.
        if (std::signal(signal, [](int number) { noted = number; }) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
}

void check_interrupt() {
    if (const int signal = noted; signal != 0) {
        noted = 0;
        throw Interrupted{signal};
    }
}

}  // namespace pooltune::internal
