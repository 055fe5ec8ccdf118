// The streaming floor: the time just to read and write a pass's bytes, with no arithmetic.
#pragma once

#include "measure/timing_tensors.h"

namespace pooltune::internal {

// Plain stores, non-temporal stores and memset, on up to `threads` threads. They use the CPU's widest vectors and the
// runtime's way of sharing out work, and leave garbage in the pass's outputs.
std::vector<TimedCall> floor_candidates(TimingTensors &tensors, int threads);

// The candidate that wins a short trial.
TimedCall streaming_floor(TimingTensors &tensors, int threads);

}  // namespace pooltune::internal
