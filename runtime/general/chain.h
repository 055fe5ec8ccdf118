// The gathers that make up one pass, each reading what the one before wrote.
#pragma once

#include <vector>

#include "runtime/general/stage.h"

namespace pooltune::internal::general {

using Chain = std::vector<Stage>;

// The axes of `view` as they stand, with their positions and weights.
Stage::Axes whole_axes(const View &view, Pass pass);

// All of each window in one gather, which needs no memory between stages.
Chain single_stage(const View &view, Pass pass, Target target);

// Goes axis by axis, and splits wide windows into narrow ones, where windows overlap enough for that to save work.
Chain cheapest_chain(const View &view, Pass pass, Target target);

}  // namespace pooltune::internal::general
