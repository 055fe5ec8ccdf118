// The forms of tuned GPU kernels. Each defines and schedules an update of io.result, for io.items items.
#pragma once

#include "generators/tuned/kernel_io.h"

namespace pooltune::internal::gpu {

void pool_tiles(const KernelIo &io);     // Separable and Staged.
void pool_globally(const KernelIo &io);  // Reduce and Broadcast.

}  // namespace pooltune::internal::gpu
