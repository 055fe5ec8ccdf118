// Schedules as text, for configs, result files and people.
#pragma once

#include <span>
#include <stdexcept>

#include "schedules/schedule.h"

namespace pooltune::internal {

struct Knob {
    std::string_view name, help;
    std::string (*read)(const Schedule &);
    void (*write)(Schedule &, std::string_view);  // Throws std::invalid_argument with the rule.

    std::string get(const Schedule &schedule) const { return read(schedule); }
    // Throws InvalidKnob.
    void set(Schedule &schedule, std::string_view value) const;
};

std::span<const Knob> all_knobs();
// Throws InvalidKnob.
const Knob &find_knob(std::string_view name);

// Orders a knob's values: `off`, then numbers, then words such as `all`.
struct ValueOrder {
    bool operator()(std::string_view a, std::string_view b) const;
};

// The message names the knob, the value and the rule.
class InvalidKnob : public std::invalid_argument {
public:
    InvalidKnob(std::string_view knob, const std::string &message) : std::invalid_argument(message), knob_(knob) {}
    const std::string &knob() const { return knob_; }

private:
    std::string knob_;
};

// Names and values, in the order of all_knobs().
using Settings = std::vector<std::pair<std::string, std::string>>;

// The algorithm, its lanes, and the other knobs that differ from a fresh Schedule.
Settings settings(const Schedule &schedule);
// Those settings as "algorithm=separable lanes=rows ...".
std::string to_string(const Schedule &schedule);

}  // namespace pooltune::internal
