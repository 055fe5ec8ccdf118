// A guess at how long a schedule takes to compile, which is most of what a trial costs.
#pragma once

#include "schedules/schedule.h"

namespace pooltune::internal {

// In seconds of one Zen 3 core. A search corrects the scale after its first batch.
double estimated_compile_seconds(const KernelSpec &spec, const Schedule &schedule);

}  // namespace pooltune::internal
