// The tensors that one pass is timed on: 64-byte aligned, with ReLU-like data and y or positions from a real forward
// pass. Unpool's indices are spread as pooling leaves them.
#pragma once

#include "measure/cache_mode.h"
#include "measure/elements.h"
#include "measure/memory.h"
#include "measure/public_api.h"
#include "measure/timing.h"

namespace pooltune::internal {

class TimingTensors {
public:
    // Throws InvalidProblem, or std::runtime_error if the problem is empty or does not fit in memory.
    TimingTensors(const Request &request, Pass pass, Cache cache);
    // For other work than a pass, which reads `source` and writes a result of that many bytes.
    TimingTensors(Bytes source, size_t result_bytes, Cache cache);

    Pass pass() const { return pass_; }
    const OperandBytes &bytes() const { return bytes_; }
    // The set for one more call. Each tensor may be touched up to the end of its last cache line.
    Operands next();
    // The plan and these tensors must be for the same problem.
    TimedCall timed_call(const pooltune::Plan &plan);

private:
    Operands set(size_t index) const;

    Pass pass_;
    OperandBytes bytes_;
    size_t sets_;
    GuardedBuffer memory_;
    size_t current_ = 0;
};

// Fills the x that timed calls read, which is also the x behind the positions that backward reads.
void fill_timing_input(WritableBytes x, const Problem &problem);

}  // namespace pooltune::internal
