// The gathers that make up one pass, each reading what the one before wrote.
#pragma once

#include <vector>

#include "runtime/general/stage.h"

namespace pooltune::internal::general {

using Chain = std::vector<Stage>;

// The axes of the view as they stand, with their positions and weights.
Stage::Axes whole_axes(const Work &work);

// Each of these is empty if it lacks a kernel.
// All of each window in one gather, which needs no memory between stages.
Chain single_stage(const Work &work);

// Goes axis by axis, and splits wide windows into narrow ones, where windows overlap enough for that to save work.
Chain cheapest_chain(const Work &work);

// Goes axis by axis from the outermost, so that whole rows are joined before any is cut up. Empty unless that leaves
// few rows.
Chain rows_first_chain(const Work &work);

}  // namespace pooltune::internal::general
