#include "autotune/tuned_file.h"

#include <set>

#include "autotune/yaml_file.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

Workload read_stated_workload(Yaml entry) {
    std::erase_if(entry.children, [](const Yaml &child) { return child.key == "kernels"; });
    for (const char *key : {"passes", "search"}) {
        if (entry.find(key) != nullptr) entry.at(key).refuse("that key is for configs: here `kernels` takes its place");
    }
    const std::vector<Workload> workloads = read_workloads(entry, nullptr);
    if (workloads.size() > 1) entry.fail("a tuned workload has one dtype and one layout");
    if (make_view(workloads[0].problem).is_empty()) entry.at("shape").refuse("an empty tensor has no kernels");
    return workloads[0];
}

std::optional<Schedule> read_schedule(const Yaml &node, const KernelTask &task, IllegalSchedule illegal) {
    Settings stored;
    for (const Yaml &setting : node.entries()) stored.emplace_back(setting.key, setting.text());
    try {
        return from_settings(task.spec, stored);
    } catch (const InvalidKnob &error) {
        if (illegal == IllegalSchedule::Skip) return std::nullopt;
        const Yaml *culprit = node.find(error.knob());
        (culprit != nullptr ? *culprit : node).fail(concat(task.label(), ": ", printable(error.what())));
    }
}

}  // namespace

bool is_tuned_file(const Yaml &root) {
    return root.kind == Yaml::Kind::Map && root.find("format") != nullptr;
}

std::vector<ChosenKernel> read_tuned(const Yaml &root, IllegalSchedule illegal) {
    const Yaml &format = root.at("format");
    if (format.integer() > tuned_file_format) {
        format.refuse(concat("this pooltune reads ", tuned_file_format, " at most: use a newer pooltune"));
    }
    if (format.integer() < 1) format.refuse("formats start at 1");
    root.check_keys({"format", "workloads"});
    const Yaml &list = root.at("workloads");
    if (list.kind != Yaml::Kind::List) list.refuse("it must be a list");
    if (list.children.size() > max_workloads) list.fail(concat("there are more than ", max_workloads, " workloads"));

    std::vector<ChosenKernel> kernels;
    std::set<std::string> seen;
    for (const Yaml &entry : list.children) {
        const Yaml &stored = entry.at("kernels");
        const Workload workload = read_stated_workload(entry);
        for (const Yaml &kernel : stored.items()) {
            kernel.check_keys({"pass", "target", "schedule"});
            const Pass pass = kernel.at("pass").choice<Pass>();
            if (!workload.problem.has(pass)) kernel.at("pass").refuse(workload.problem.lacks(pass));
            const KernelTask task(workload, kernel_pass(workload.request.op, pass),
                                  kernel.at("target").choice<Target>());
            if (!seen.insert(task.label() + task.identity()).second) kernel.fail(task.label() + " is listed twice");
            if (const auto schedule = read_schedule(kernel.at("schedule"), task, illegal)) {
                kernels.push_back({task, *schedule});
            }
        }
    }
    return kernels;
}

std::vector<ChosenKernel> read_old_winners(const fs::path &path) {
    if (!fs::exists(path)) return {};
    try {
        return read_tuned(load_yaml(path), IllegalSchedule::Skip);
    } catch (const BadInput &error) {
        throw BadInput(
            concat(error.what(), "\nTuning would replace that file. Move it away, or choose another folder."));
    }
}

std::string tuned_text(const std::vector<ChosenKernel> &kernels) {
    std::string text =
        concat("# Written by `pooltune tune`. `pooltune build` makes these kernels again.\nformat: ", tuned_file_format,
               "\nworkloads:", kernels.empty() ? " []\n" : "\n");
    std::string previous;
    for (const auto &[task, schedule] : sorted(kernels)) {
        std::string heading;
        for (const auto &[key, value] : stated_keys(task.workload)) {
            heading += concat(heading.empty() ? "  - " : "    ", key, ": ", value, "\n");
        }
        if (heading != previous) text += heading + "    kernels:\n";
        previous = heading;

        std::vector<std::string> knobs;
        for (const auto &[knob, value] : settings(schedule)) knobs.push_back(concat(knob, ": ", value));
        text += concat("      - pass: ", name(task.spec.pass), "\n        target: ", name(task.spec.target),
                       "\n        schedule: {", join(knobs, ", "), "}\n");
    }
    return text;
}

}  // namespace pooltune::internal
