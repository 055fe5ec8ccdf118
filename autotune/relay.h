// What a pack's `measure --relay` prints for the `tune --runner` that started it. Both are of one build, so the lines
// have no format number. Any other line is a message for the user.
#pragma once

#include "autotune/tune_report.h"

namespace pooltune::internal {

// Each line of the log follows this, as soon as it is known.
constexpr std::string_view record_mark = "pooltune-record ";
constexpr std::string_view verdict_mark = "pooltune-verdict ";

struct RelayedVerdict {
    size_t index = 0;  // Among the pack's tasks.
    Verdict verdict{};
    std::string conditions{};  // For people.
};

std::string relay_text(const RelayedVerdict &relayed);
// Throws std::runtime_error.
RelayedVerdict read_relayed(std::string_view text, const std::vector<KernelTask> &tasks);

}  // namespace pooltune::internal
