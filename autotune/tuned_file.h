// tuned.yaml: the winners and nothing else, for version control. docs/results.md describes the format.
#pragma once

#include "autotune/kernel_task.h"

namespace pooltune::internal {

constexpr int tuned_file_format = 1;

// Tells a tuned.yaml from a config.
bool is_tuned_file(const Yaml &root);

// What to do about a stored schedule that its kernel cannot take.
enum class IllegalSchedule { Refuse, Skip };

// Throws BadInput, also for a newer format.
std::vector<ChosenKernel> read_tuned(const Yaml &root, IllegalSchedule illegal = IllegalSchedule::Refuse);

std::string tuned_text(const std::vector<ChosenKernel> &kernels);

}  // namespace pooltune::internal
