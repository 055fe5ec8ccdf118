// Ctrl-C as an exception, thrown only where the command waits, so that no file is left half written.
#pragma once

#include <optional>

namespace pooltune::internal {

// Not a std::exception, so that no handler of failures mistakes it for one.
struct Interrupted {
    int signal;
};

// From now on SIGINT, SIGTERM and SIGHUP are only noted.
void catch_interrupts();
// From now on the end of standard input counts as SIGHUP. It is all that a program learns when ssh loses its
// connection.
void interrupt_at_end_of_input();
// Throws Interrupted once for each time that a signal has been noted.
void check_interrupt();

// Notes SIGALRM after so many seconds, if it lasts that long.
class Alarm {
public:
    explicit Alarm(std::optional<double> seconds);
    Alarm(const Alarm &) = delete;
    Alarm &operator=(const Alarm &) = delete;
    ~Alarm();
};

}  // namespace pooltune::internal
