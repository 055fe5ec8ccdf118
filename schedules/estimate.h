// A guess at a schedule's speed without compiling it.
#pragma once

#include "schedules/schedule.h"

namespace pooltune::internal {

// Roughly the vector instructions spent on one item, with penalties for what else is known to hurt. Only the order
// among one kernel's legal schedules means anything: it picks the default and guides the search.
double estimated_cost(const KernelSpec &spec, const Schedule &schedule);

}  // namespace pooltune::internal
