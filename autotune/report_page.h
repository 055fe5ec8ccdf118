// One HTML page of results. It has no scripts and loads nothing, so it works offline and as an attachment.
#pragma once

#include "autotune/kernel_task.h"
#include "autotune/trial_log.h"

namespace pooltune::internal {

// How each such page starts.
constexpr std::string_view report_mark = "<!DOCTYPE html>\n<!-- Written by `pooltune report`. -->\n";

struct KernelHistory {
    KernelTask task;
    Winner winner;                  // It has no times unless a finished search chose its schedule.
    std::optional<TrialKey> key{};  // Of the search, if the log has one.
    std::vector<Trial> trials{};
};

std::string report_page(const std::vector<KernelHistory> &kernels);

}  // namespace pooltune::internal
