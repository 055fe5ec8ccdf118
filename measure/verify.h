// Checks the kernel that a context picks for one pass against the reference.
//
// Each sample runs twice into poisoned outputs: with every tensor ending at a guard, then starting at one. The first
// run must be right and the second must have the same bits. A stray access faults, so callers that have to survive a
// bad kernel verify in a child process.
#pragma once

#include <functional>
#include <string>

#include "measure/memory.h"
#include "measure/public_api.h"
#include "measure/samples.h"

namespace pooltune::internal {

// Holds the reference's answers, so that checking one more kernel costs little. Each check returns the first mismatch
// in words, or nothing if there is none.
class Verifier {
public:
    // Computes the pass of `request`, which is the layer at a sample's batch size. `repeat` marks the second run.
    using Runner = std::function<void(const Request &request, const Operands &operands, bool repeat)>;

    Verifier(const Request &request, Pass pass, uint64_t seed = 1);
    Verifier(std::vector<Sample> samples, Pass pass);

    Pass pass() const { return pass_; }

    std::string check(const Runner &runner, size_t most_samples = SIZE_MAX);
    // `repeater` makes the second runs. Give it the same kernels and another thread count.
    std::string check(const pooltune::Context &context, const pooltune::Context &repeater, bool require_tuned = false);

private:
    std::string check_samples(const std::function<Runner(const Sample &)> &runner_for, size_t most_samples);
    std::string check_sample(const Sample &sample, bool misalign, const Runner &runner);
    size_t capacity(size_t OperandBytes::*tensor) const;

    Pass pass_;
    std::vector<Sample> samples_;
    GuardedBuffer source_, saved_, x_, y_;
    std::array<GuardedBuffer, 2> results_;  // One for each run.
};

// For one check on one context.
std::string verify(const pooltune::Context &context, const Request &request, Pass pass, bool require_tuned = false,
                   uint64_t seed = 1);

}  // namespace pooltune::internal
