#include "autotune/kernel_task.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "problem/text.h"
#include "problem/varying.h"

namespace pooltune::internal {
namespace {

void check_knob_names(const Workload &workload) {
    Words known;
    for (const Knob &knob : all_knobs()) known.push_back(knob.name);
    for (const auto &[knob, where] : workload.pin_where) {
        if (std::find(known.begin(), known.end(), knob) != known.end()) continue;
        throw BadInput(concat(where, ": unknown knob ", excerpt(knob), " (the knobs are ", join(known, ", "), ")",
                              suggestion(knob, known)));
    }
}

// The nearest right value for a pinned word that the kernel never takes.
std::string value_suggestion(const KernelTask &task, const std::string &knob) {
    const auto pinned = task.workload.search.find(knob);
    for (const auto &[other, values] : Space(task.spec).knob_values()) {
        if (other != knob || pinned == task.workload.search.end()) continue;
        for (const std::string &value : pinned->second) {
            if (to_number(value) || std::find(values.begin(), values.end(), value) != values.end()) continue;
            return suggestion(value, {values.begin(), values.end()});
        }
    }
    return "";
}

}  // namespace

Space KernelTask::space() const {
    try {
        return Space(spec, workload.search);
    } catch (const InvalidKnob &error) {
        const auto pin = workload.pin_where.find(error.knob());
        throw BadInput(concat(pin != workload.pin_where.end() ? pin->second : workload.where, ": ", label(), ": ",
                              printable(error.what()), value_suggestion(*this, error.knob())));
    }
}

std::string KernelTask::problem() const {
    std::string text = signature(spec.view);
    for (const std::vector<int64_t> &example : workload.request.examples) text += concat(" @", join(example, "x"));
    return text;
}

std::string KernelTask::identity() const {
    return concat(problem(), " outer=", spec.view.outer, " ", name(spec.pass), " ", name(spec.target));
}

std::string KernelTask::identity_at_any_batch() const {
    return concat(signature(spec.view), " ", name(spec.pass), " ", name(spec.target));
}

int64_t KernelTask::bytes_moved() const {
    if (workload.request.examples.empty()) return workload.problem.bytes_moved(spec.pass);
    const std::vector<Request> sizes = at_examples(workload.request);
    double logs = 0;
    for (const Request &size : sizes) logs += std::log(static_cast<double>(resolve(size).bytes_moved(spec.pass)));
    return std::llround(std::exp(logs / static_cast<double>(sizes.size())));
}

std::string KernelTask::label() const {
    return concat(workload.label(), " ", name(spec.pass), " ", name(spec.target));
}

std::vector<KernelTask> kernel_tasks(const Config &config) {
    std::vector<KernelTask> tasks;
    for (const Workload &workload : config.workloads) {
        check_knob_names(workload);
        if (make_view(workload.problem).is_empty()) continue;
        for (const Pass pass : workload.passes) {
            for (const Target target : config.targets) {
                tasks.emplace_back(workload, pass, target);
                if (!workload.search.empty()) tasks.back().space();
            }
        }
    }
    return tasks;
}

std::vector<ChosenKernel> sorted(std::vector<ChosenKernel> kernels) {
    const auto key = [](const ChosenKernel &kernel) {
        const auto &[workload, spec] = kernel.task;
        return std::tie(workload.name, workload.request.dtype, workload.request.layout, spec.pass, spec.target);
    };
    std::stable_sort(kernels.begin(), kernels.end(), [&](auto &a, auto &b) { return key(a) < key(b); });
    return kernels;
}

bool matches(const Workload &workload, const std::string &pattern) {
    return workload.name == pattern || fnmatch(pattern.c_str(), workload.name.c_str(), 0) == 0;
}

void require_match(const Config &config, const std::string &pattern) {
    Words known;
    for (const Workload &workload : config.workloads) {
        if (matches(workload, pattern)) return;
        if (printable(workload.name) == workload.name) known.push_back(workload.name);
    }
    throw BadInput(
        concat("--only is ", excerpt(pattern), ", but no workload's name matches", suggestion(pattern, known)));
}

}  // namespace pooltune::internal
