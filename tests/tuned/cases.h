// Shorthand for the layers and schedules that tests of tuned kernels name or draw.
#pragma once

#include <cstdlib>
#include <random>

#include "problem/text.h"
#include "schedules/space.h"
#include "tests/support/random_request.h"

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

inline KernelSpec random_spec(const Request &request, std::mt19937 &random) {
    const Problem problem = resolve(request);
    const std::vector<Pass> passes = problem.kernel_passes();
    const Pass pass = passes[random() % passes.size()];
    return {make_view(problem, pass), pass, std::min(all_targets[random() % all_targets.size()], host_target())};
}

inline std::string describe_case(const Request &request, const KernelSpec &spec, const Schedule &schedule) {
    return concat(signature(spec.view), " ", name(spec.pass), " ", name(spec.target), " ", to_string(schedule), "\n",
                  describe_request(request));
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
