// Tells the user how a long job is going, on standard error: a bar on a terminal, and plain lines elsewhere.
#pragma once

#include <string>

namespace pooltune::internal {

// A line, or a warning, on standard error.
void tell(const std::string &line);
void warn(const std::string &message);

class Progress {
public:
    // `step_seconds` is a guess, used until steps have been timed. 0 means that there is none.
    Progress(std::string verb, size_t steps, double step_seconds = 0);
    Progress(const Progress &) = delete;
    Progress &operator=(const Progress &) = delete;
    ~Progress();

    // What is going on now. Only a terminal shows it.
    void show(const std::string &activity);
    // Ends a step. Anything but a terminal gets `summary` as a line.
    void advance(const std::string &summary);
    // A line that stays, on any kind of output.
    void note(const std::string &line);

private:
    std::string time_left() const;
    void erase() const;

    std::string verb_, activity_;
    size_t steps_, done_ = 0;
    double guess_, start_, step_start_;
    bool terminal_;
};

}  // namespace pooltune::internal
