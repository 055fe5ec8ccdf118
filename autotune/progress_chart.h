// A picture of one search: each trial's speed against the time spent.
#pragma once

#include "autotune/trial.h"

namespace pooltune::internal {

// SVG that report_page.cpp's styles colour. Empty if there are no trials.
std::string progress_chart(const std::vector<Trial> &trials, const Schedule &winner);

}  // namespace pooltune::internal
