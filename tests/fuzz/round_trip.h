// What both readers' fuzzers ask of the kernels that they were given.
#pragma once

#include "autotune/tuned_file.h"
#include "autotune/yaml_file.h"

namespace pooltune::internal {

// Written as a tuned.yaml, they must read back as themselves. It throws no BadInput, which a caller would excuse.
inline void require_round_trip(const std::vector<ChosenKernel> &kernels) {
    const std::string text = tuned_text(kernels);
    std::vector<ChosenKernel> again;
    try {
        again = read_tuned(parse_yaml(text, "tuned.yaml"));
    } catch (const BadInput &error) {
        throw std::logic_error(concat(error.what(), "\n", text));
    }
    const auto same = [](const ChosenKernel &a, const ChosenKernel &b) {
        return a.task.label() == b.task.label() && a.task.identity() == b.task.identity() && a.schedule == b.schedule;
    };
    if (!std::ranges::equal(sorted(kernels), again, same)) throw std::logic_error("this changed its meaning:\n" + text);
}

}  // namespace pooltune::internal
