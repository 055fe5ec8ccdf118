// The device that a worker measures on, with one layer's tensors: the CPU, or a GPU.
#pragma once

#include <memory>
#include <optional>

#include "measure/cache_mode.h"
#include "measure/timing.h"
#include "measure/verify.h"

namespace pooltune::internal {

class Rig {
public:
    // Makes a context with a contender's kernels and this many threads.
    using ContextMaker = std::function<pooltune::Context(int threads)>;

    virtual ~Rig() = default;

    // Both are only for a GPU.
    virtual std::string device() const { return {}; }
    virtual bool simulated() const { return false; }

    virtual std::string verify(Verifier &verifier, const ContextMaker &make, bool require_tuned) = 0;
    // A missing plan stands for the floor.
    virtual std::vector<RoundSummary> time(std::span<const std::optional<pooltune::Plan>> plans,
                                           const TimingEffort &effort) = 0;
};

// Throws if this machine cannot run `target`, or as TimingTensors does. `threads` is not 0.
std::unique_ptr<Rig> make_rig(const Request &request, Pass pass, Target target, int threads, Cache cache);

}  // namespace pooltune::internal
