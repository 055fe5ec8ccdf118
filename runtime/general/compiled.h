// The general kernels that were compiled into this runtime.
#pragma once

#include "problem/target.h"

namespace pooltune::internal::general {

using EntryPoint = void (*)();

// The table that pooltune-general wrote for `target`, in the order that its main.cpp describes.
const EntryPoint *entry_points(Target target);

}  // namespace pooltune::internal::general
