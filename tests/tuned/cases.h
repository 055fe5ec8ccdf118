// Shorthand for the layers and schedules that tests of tuned kernels name or draw.
#pragma once

#include <cstdlib>
#include <random>

#include "schedules/space.h"

namespace pooltune::internal {

constexpr Layout first = Layout::ChannelsFirst, last = Layout::ChannelsLast;

inline Request sliding(Op op, Layout layout, std::vector<int64_t> shape, std::vector<int64_t> kernel, int64_t stride,
                       int64_t pad, std::vector<int64_t> dilation = {}) {
    return {.op = op,
            .layout = layout,
            .shape = std::move(shape),
            .kernel = std::move(kernel),
            .stride = {stride},
            .dilation = std::move(dilation),
            .pad_begin = {pad},
            .pad_end = {pad},
            .divisor = op == Op::Avg ? Divisor::Valid : Divisor::Unstated};
}

inline Request global(Op op, Layout layout, std::vector<int64_t> shape) {
    return {.op = op, .layout = layout, .shape = std::move(shape), .global = true};
}

inline Settings schedule(const char *algorithm, const char *lanes, Settings knobs = {}) {
    knobs.insert(knobs.begin(), {{"algorithm", algorithm}, {"lanes", lanes}});
    return knobs;
}

inline int from_environment(const char *variable, int unset) {
    const char *text = std::getenv(variable);
    return text == nullptr ? unset : std::stoi(text);
}

// Families are drawn first, so that small ones are not drowned by large ones.
inline Schedule random_schedule(const Space &space, std::mt19937 &random) {
    std::map<std::pair<Algorithm, Lanes>, std::vector<Schedule>> families;
    for (const Schedule &schedule : space.all()) {
        if (schedule.algorithm != Algorithm::General)
            families[{schedule.algorithm, schedule.lanes}].push_back(schedule);
    }
    if (families.empty()) return {};
    const auto &family = std::next(families.begin(), static_cast<long>(random() % families.size()))->second;
    return family[random() % family.size()];
}

}  // namespace pooltune::internal
