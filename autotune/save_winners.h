// How `tune` and `merge` end.
#pragma once

#include "autotune/builder.h"

namespace pooltune::internal {

// Writes tuned.yaml, then builds it. Throws BadInput rather than write a file past the limits of its reader.
void save_winners(const Builder &builder, const std::vector<ChosenKernel> &winners);

}  // namespace pooltune::internal
