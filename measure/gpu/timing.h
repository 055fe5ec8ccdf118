// Times passes on a GPU by its own clock, on the data that measure/timing_tensors.h uses.
#pragma once

#include <optional>
#include <utility>

#include "measure/cache_mode.h"
#include "measure/gpu/gpu.h"
#include "measure/timing.h"

namespace pooltune::internal {

// Equal stretches of one buffer, handed out in turn. If the cache is to be cold there are several caches' worth.
class Rotation {
public:
    // A call touches `touched` bytes of each stretch. Throws std::runtime_error if they do not fit on the device.
    Rotation(Gpu &gpu, size_t stretch, size_t touched, Cache cache);

    const DeviceBuffer &buffer() const { return buffer_; }
    size_t bytes() const { return bytes_; }
    // The offset of the stretch for one more call.
    size_t next() { return std::exchange(offset_, (offset_ + stretch_) % bytes_); }

private:
    size_t stretch_, bytes_;
    DeviceBuffer buffer_;
    size_t offset_ = 0;
};

class GpuTimingTensors {
public:
    // Throws as TimingTensors does.
    GpuTimingTensors(Gpu &gpu, const Request &request, Pass pass, Cache cache);

    // The set for one more call.
    DeviceOperands next();
    // The plan and these tensors must be for the same problem and GPU.
    Gpu::Work timed_call(const pooltune::Plan &plan);
    // The driver's copy of half the pass's bytes, which reads and writes as many in all as the pass does.
    Gpu::Work device_copy();

private:
    size_t pitch(size_t bytes) const;

    Gpu &gpu_;
    Pass pass_;
    Cache cache_;
    OperandBytes bytes_;
    Rotation sets_;
    std::optional<Rotation> copies_;  // Memory of its own, so that it spoils no input.
};

// The device's seconds per call, for each of `calls`, in the rounds of time_interleaved.
std::vector<RoundSummary> time_interleaved(Gpu &gpu, std::span<const Gpu::Work> calls, const TimingEffort &effort);

}  // namespace pooltune::internal
