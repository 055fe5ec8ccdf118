#include "schedules/space.h"

#include <set>

#include "problem/text.h"
#include "schedules/estimate.h"
#include "schedules/options.h"
#include "schedules/rules.h"

namespace pooltune::internal {
namespace {

bool allows(const Pins &pins, const std::string &knob, std::string_view value) {
    const auto pin = pins.find(knob);
    return pin == pins.end() || std::find(pin->second.begin(), pin->second.end(), value) != pin->second.end();
}

// Every combination of options for one algorithm and kind of lanes. A pin replaces a knob's options, so it can also
// ask for a value that the search would not try.
std::vector<Schedule> combinations(const KernelSpec &spec, const Schedule &family, const Pins &pins) {
    const bool general = family.algorithm == Algorithm::General;
    if (!allows(pins, "algorithm", name(family.algorithm))) return {};
    if (general ? family.lanes != Lanes{} : !allows(pins, "lanes", name(family.lanes))) return {};
    bool obeys_a_pin = pins.empty() || pins.contains("algorithm") || (!general && pins.contains("lanes"));
    std::vector<Schedule> all{family};
    for (const Option &option : options(spec, family.algorithm, family.lanes)) {
        const auto pin = pins.find(std::string(option.knob));
        obeys_a_pin = obeys_a_pin || pin != pins.end();
        const Knob &knob = find_knob(option.knob);
        std::vector<Schedule> longer;
        for (const std::string &value : pin != pins.end() ? pin->second : option.values) {
            for (Schedule schedule : all) {
                knob.set(schedule, value);
                longer.push_back(schedule);
            }
        }
        all = std::move(longer);
    }
    return obeys_a_pin ? all : std::vector<Schedule>{};
}

// The legal ones, and the rule that the others came nearest to keeping.
std::pair<std::set<Schedule>, std::string_view> legal_schedules(const KernelSpec &spec, const Pins &pins) {
    std::set<Schedule> legal;
    std::string_view rule = "no algorithm for this kernel has that knob";
    for (size_t algorithm = names(Algorithm{}).size(); algorithm-- > 0;) {
        for (size_t lanes = names(Lanes{}).size(); lanes-- > 0;) {
            const Schedule family{.algorithm = static_cast<Algorithm>(algorithm), .lanes = static_cast<Lanes>(lanes)};
            const auto unsuited = broken_family_rule(spec, family.algorithm, family.lanes);
            if (unsuited) {
                const bool asked = pins.contains("algorithm") || pins.contains("lanes");
                if (asked && allows(pins, "algorithm", name(family.algorithm)) &&
                    allows(pins, "lanes", name(family.lanes)))
                    rule = *unsuited;
                continue;
            }
            for (const Schedule &schedule : combinations(spec, family, pins)) {
                const auto broken = broken_rule(spec, schedule);
                if (broken) rule = *broken;
                if (!broken) legal.insert(schedule);
            }
        }
    }
    return {legal, rule};
}

void check_values(const Pins &pins) {
    constexpr size_t max_combinations = 4096;
    size_t product = 1;
    for (const auto &[name, values] : pins) {
        const Knob &knob = find_knob(name);
        Schedule scratch;
        for (const std::string &value : values) knob.set(scratch, value);
        product *= values.size();
        if (values.empty()) throw InvalidKnob(name, concat(name, " is an empty list, which allows nothing"));
        if (product > max_combinations)
            throw InvalidKnob(name, concat("the pins allow over ", max_combinations, " combinations"));
    }
}

// Blames a pin that is impossible alone, if there is one.
[[noreturn]] void refuse(const KernelSpec &spec, const Pins &pins) {
    const auto stated = [&](const auto &pin) {
        return concat(pin.first, " is pinned to ", join(pin.second, " or "), ", but ", name(spec.pass), " of ",
                      signature(spec.view));
    };
    for (const auto &pin : pins) {
        const auto [legal, rule] = legal_schedules(spec, {pin});
        if (legal.empty()) throw InvalidKnob(pin.first, concat(stated(pin), " has no such schedule: ", rule));
    }
    throw InvalidKnob(pins.begin()->first,
                      concat(stated(*pins.begin()), " has no such schedule that fits the other pins too: ",
                             legal_schedules(spec, pins).second));
}

}  // namespace

Space::Space(const KernelSpec &spec, const Pins &pins) : spec_(spec) {
    check_values(pins);
    std::vector<std::pair<double, Schedule>> ranked;
    for (const Schedule &schedule : legal_schedules(spec, pins).first)
        ranked.emplace_back(estimated_cost(spec, schedule), schedule);
    if (ranked.empty()) refuse(spec, pins);
    std::sort(ranked.begin(), ranked.end());
    for (const auto &[cost, schedule] : ranked) {
        all_.push_back(schedule);
        estimates_.push_back(cost);
    }
}

std::vector<std::pair<std::string, std::vector<std::string>>> Space::knob_values() const {
    std::vector<std::pair<std::string, std::vector<std::string>>> listed;
    for (const Knob &knob : all_knobs()) {
        std::set<std::string, ValueOrder> values;
        for (const Schedule &schedule : all_) {
            if (schedule.algorithm != Algorithm::General || knob.name == "algorithm") values.insert(knob.get(schedule));
        }
        const bool unused = values.empty() || (values.size() == 1 && *values.begin() == knob.get({}) &&
                                               knob.name != "algorithm" && knob.name != "lanes");
        if (!unused) listed.emplace_back(knob.name, std::vector(values.begin(), values.end()));
    }
    return listed;
}

Schedule from_settings(const KernelSpec &spec, const Settings &settings) {
    Schedule schedule;
    for (const auto &[knob, value] : settings) find_knob(knob).set(schedule, value);
    if (schedule.algorithm != Algorithm::General && schedule.vector_width == 0)
        schedule.vector_width = native_lanes(spec.target);
    if (const auto rule = broken_rule(spec, schedule)) {
        throw InvalidKnob("algorithm", concat("the schedule ", to_string(schedule), " does not suit ", name(spec.pass),
                                              " of ", signature(spec.view), ": ", *rule));
    }
    return schedule;
}

}  // namespace pooltune::internal
