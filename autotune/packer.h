// Compiles each kernel's most promising candidates into a pack, for a machine that has no compiler to measure.
#pragma once

#include "autotune/commands.h"
#include "autotune/output_folder.h"
#include "autotune/pack.h"

namespace pooltune::internal {

// Fills in the candidates that compiled. Returns for how many kernels none did.
size_t write_pack(Pack &pack, const OutputFolder &folder, const CommandOptions &options);

}  // namespace pooltune::internal
