// The schedules that one kernel may have.
#pragma once

#include <map>

#include "schedules/knobs.h"

namespace pooltune::internal {

// The values allowed for some of the knobs, by name. A pin says nothing about algorithms that do not use its knob,
// but once any knob is pinned, only algorithms that use at least one pinned knob remain.
using Pins = std::map<std::string, std::vector<std::string>>;

class Space {
public:
    // Throws InvalidKnob if a pin names no knob, holds a value that the knob never takes, or leaves nothing.
    explicit Space(const KernelSpec &spec, const Pins &pins = {});

    const KernelSpec &spec() const { return spec_; }
    // The best guess without timing.
    const Schedule &default_schedule() const { return all_.front(); }
    // Most promising first.
    const std::vector<Schedule> &all() const { return all_; }
    // The estimated_cost() of each of those.
    const std::vector<double> &estimates() const { return estimates_; }
    // Each knob in use, with the values it takes.
    std::vector<std::pair<std::string, std::vector<std::string>>> knob_values() const;

private:
    KernelSpec spec_;
    std::vector<Schedule> all_;
    std::vector<double> estimates_;
};

// Reads stored settings. A missing knob is as in a fresh Schedule, so new knobs leave old files alone.
// Throws InvalidKnob if they are illegal.
Schedule from_settings(const KernelSpec &spec, const Settings &settings);

}  // namespace pooltune::internal
