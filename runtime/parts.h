// What follows from the parts that this runtime was built with. runtime/configured.h.in lists those.
#pragma once

#include <string>

#include "problem/request.h"
#include "problem/target.h"

namespace pooltune::internal {

// Throws if the device that runs `target` was left out.
void require_device(Target target);

// Why a plan for `target` can have no general kernel for `type`, or nothing if it can.
std::string why_no_general(Target target, DataType type);

// The best target that runs on `target` and has general kernels. Throws if there is none for `type`.
Target general_target(Target target, DataType type);

}  // namespace pooltune::internal
