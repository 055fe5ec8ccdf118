// One layer to tune, and the keys that state it in configs and in tuned.yaml.
#pragma once

#include "autotune/yaml.h"
#include "problem/problem.h"
#include "problem/text.h"
#include "schedules/space.h"

namespace pooltune::internal {

constexpr size_t max_name_bytes = 200;

struct Workload {
    std::string name;
    Request request;           // It has one layout and one dtype.
    Problem problem;           // resolve(request)
    std::vector<Pass> passes;  // Each is a kernel_pass(), so avg has no forward_training. Sorted and distinct.
    Pins search;               // Not yet checked, since that takes a kernel's Space.
    std::string where;         // "file:line"
    std::map<std::string, std::string> pin_where;  // The same for each knob in `search`.

    // For people: the printable name, the dtype unless it is f32, and the layout.
    std::string label() const {
        return concat(printable(name), request.dtype == DataType::F32 ? "" : concat(" ", internal::name(request.dtype)),
                      " ", internal::name(request.layout));
    }
};

// Refuses keys that a workload cannot have.
void check_workload_keys(const Yaml &entry);

// One workload for each dtype and layout that `entry` lists. `defaults` may be null.
std::vector<Workload> read_workloads(const Yaml &entry, const Yaml *defaults);

// The same, but one fixed workload for each example of one that varies, named as in "stem@200x336".
std::vector<Workload> at_examples(const std::vector<Workload> &workloads);

// As a config has it, such as [32, 64, any, any].
std::string show_shape(const std::vector<int64_t> &shape);

// The keys and values, as YAML text, from which read_workloads() gives this name and request again.
std::vector<std::pair<std::string, std::string>> stated_keys(const Workload &workload);

}  // namespace pooltune::internal
