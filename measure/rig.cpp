#include "measure/rig.h"

#include "measure/floor.h"
#include "measure/gpu/timing.h"
#include "measure/gpu/verify.h"
#include "problem/text.h"
#include "runtime/parts.h"

namespace pooltune::internal {
namespace {

class CpuRig final : public Rig {
public:
    CpuRig(const Request &request, Pass pass, int threads, Cache cache)
        : threads_(threads), tensors_(request, pass, cache) {}

    std::string verify(Verifier &verifier, const ContextMaker &make, bool require_tuned) override {
        return verifier.check(make(threads_), make(threads_ == 1 ? 2 : 1), require_tuned);
    }

    std::vector<RoundSummary> time(std::span<const std::optional<pooltune::Plan>> plans,
                                   const TimingEffort &effort) override {
        std::vector<TimedCall> calls;
        for (const auto &plan : plans) calls.push_back(plan ? tensors_.timed_call(*plan) : floor());
        return time_interleaved(calls, effort);
    }

private:
    const TimedCall &floor() {
        if (!floor_) floor_ = streaming_floor(tensors_, threads_);
        return *floor_;
    }

    int threads_;
    TimingTensors tensors_;
    std::optional<TimedCall> floor_;  // It takes time to make, and not every caller needs it.
};

class GpuRig final : public Rig {
public:
    GpuRig(const Request &request, Pass pass, Target target, Cache cache)
        : gpu_(open_gpu(target)), tensors_(*gpu_, request, pass, cache) {}

    std::string device() const override { return gpu_->facts().name; }
    bool simulated() const override { return gpu_->facts().simulated(); }

    std::string verify(Verifier &verifier, const ContextMaker &make, bool require_tuned) override {
        return internal::verify(*gpu_, verifier, make(1), require_tuned);
    }

    std::vector<RoundSummary> time(std::span<const std::optional<pooltune::Plan>> plans,
                                   const TimingEffort &effort) override {
        std::vector<Gpu::Work> calls;
        for (const auto &plan : plans) calls.push_back(plan ? tensors_.timed_call(*plan) : tensors_.device_copy());
        return time_interleaved(*gpu_, calls, effort);
    }

private:
    std::unique_ptr<Gpu> gpu_;
    GpuTimingTensors tensors_;
};

}  // namespace

std::unique_ptr<Rig> make_rig(const Request &request, Pass pass, Target target, int threads, Cache cache) {
    require_device(target);
    if (is_gpu(target)) return std::make_unique<GpuRig>(request, pass, target, cache);
    if (!runs(host_target(), target)) {
        throw std::runtime_error(
            concat("this CPU cannot run ", name(target), "; its newest target is ", name(host_target())));
    }
    general_target(target, request.dtype);  // Everything is timed beside the general kernel.
    return std::make_unique<CpuRig>(request, pass, threads, cache);
}

}  // namespace pooltune::internal
