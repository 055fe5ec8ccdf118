#include "autotune/config.h"

#include <set>
#include <tuple>

#include "autotune/yaml_file.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

std::vector<Target> read_targets(const Yaml &node, Target host) {
    Words choices{"host"};
    for (const std::string_view target : names(Target{})) choices.push_back(target);
    std::set<Target> targets;
    for (const Yaml &item : node.items()) {
        const size_t index = item.one_of(choices);
        targets.insert(index == 0 ? host : static_cast<Target>(index - 1));
    }
    return {targets.begin(), targets.end()};
}

std::vector<Workload> read_all_workloads(const Yaml &list, const Yaml *defaults) {
    std::vector<Workload> workloads;
    std::map<std::tuple<std::string, DataType, Layout>, int> lines;
    for (const Yaml &entry : list.items()) {
        for (Workload &workload : read_workloads(entry, defaults)) {
            const Request &request = workload.request;
            const auto [first, fresh] =
                lines.emplace(std::tuple(workload.name, request.dtype, request.layout), entry.line);
            if (!fresh) {
                entry.fail(concat("name is ", printable(workload.name), ", but the workload on line ", first->second,
                                  " has that name, with the same dtype and layout"));
            }
            if (workloads.size() == max_workloads) {
                entry.fail(concat("there are more than ", max_workloads, " workloads, counting each layout and dtype"));
            }
            workloads.push_back(std::move(workload));
        }
    }
    return workloads;
}

}  // namespace

Config read_config(const Yaml &root, Target host) {
    if (root.kind != Yaml::Kind::Map) root.refuse("a config is `key: value` pairs, with a list under `workloads`");
    if (root.find("format") != nullptr) {
        root.at("format").fail("format is a key of tuned.yaml, which `pooltune build` reads, but a config is needed");
    }
    root.check_keys({"targets", "threads", "budget", "cache", "defaults", "workloads"});
    Config config;
    config.targets = {host};
    if (const Yaml *node = root.find("targets")) config.targets = read_targets(*node, host);
    if (const Yaml *node = root.find("threads"))
        config.threads = parse_threads(node->text(), node->where() + ": threads");
    if (const Yaml *node = root.find("budget")) {
        config.budget_seconds = parse_budget(node->text(), node->where() + ": budget");
    }
    if (const Yaml *node = root.find("cache")) {
        config.cold_cache = config.cold_gpu_cache = node->one_of({"warm", "cold"}) == 1;
    }
    const Yaml *defaults = root.find("defaults");
    if (defaults != nullptr && defaults->kind == Yaml::Kind::Null) defaults = nullptr;  // Its keys are commented out.
    if (defaults != nullptr) check_workload_keys(*defaults);
    config.workloads = read_all_workloads(root.at("workloads"), defaults);
    return config;
}

Config read_config(const std::string &path, Target host) {
    return read_config(load_yaml(path), host);
}

}  // namespace pooltune::internal
