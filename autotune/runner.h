// `tune --runner`: packs here and measures there. The machines share nothing but the runner's input and output.
#pragma once

#include "autotune/goals.h"
#include "autotune/output_folder.h"
#include "autotune/trial_log.h"

namespace pooltune::internal {

// Gives the selected goals their verdicts, and `log` its records as they arrive. Throws if nothing arrives.
RunEnd tune_remotely(const CommandOptions &options, const Config &config, const OutputFolder &folder, TrialLog &log,
                     Goals &goals);

}  // namespace pooltune::internal
