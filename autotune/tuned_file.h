// tuned.yaml: the winners and nothing else, for version control. docs/results.md describes the format.
#pragma once

#include "autotune/files.h"
#include "autotune/kernel_task.h"

namespace pooltune::internal {

constexpr int tuned_file_format = 1;
constexpr const char *tuned_name = "tuned.yaml";

// Tells a tuned.yaml from a config.
bool is_tuned_file(const Yaml &root);

// What to do about a stored schedule that its kernel cannot take.
enum class IllegalSchedule { Refuse, Skip };

// Throws BadInput, also for a newer format.
std::vector<ChosenKernel> read_tuned(const Yaml &root, IllegalSchedule illegal = IllegalSchedule::Refuse);

// The winners that a run is about to replace, or none if there is no such file. Throws BadInput.
std::vector<ChosenKernel> read_old_winners(const fs::path &path);

std::string tuned_text(const std::vector<ChosenKernel> &kernels);

}  // namespace pooltune::internal
