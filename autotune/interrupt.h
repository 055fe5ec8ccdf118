// Ctrl-C as an exception, thrown only where the command waits, so that no file is left half written.
#pragma once

namespace pooltune::internal {

// Not a std::exception, so that no handler of failures mistakes it for one.
struct Interrupted {
    int signal;
};

// From now on SIGINT, SIGTERM and SIGHUP are only noted.
void catch_interrupts();
// Notes SIGALRM after this long.
void interrupt_after(double seconds);
// Throws Interrupted once for each time that a signal has been noted.
void check_interrupt();

}  // namespace pooltune::internal
