// One GPU, as a program that calls pooltune would hold it: a context, a stream and memory.
// Everything throws Failure if the driver refuses. Use it from the thread that opened it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "measure/public_api.h"
#include "measure/stand_in.h"
#include "problem/view.h"

namespace pooltune::internal {

// What a call takes as a tensor: a device pointer or a cl_mem. It must not outlive its Gpu.
using DeviceBuffer = std::shared_ptr<void>;

struct DeviceOperands {
    DeviceBuffer source, result, saved;  // As in Operands. Null if empty.
    DeviceBuffer x{}, y{};
};

struct GpuFacts {
    Target target = Target::Cuda;
    std::string name{};
    size_t cache_bytes = 0;
    size_t slice_alignment = 1;  // A slice's offset must be a multiple of this.

    bool simulated() const { return is_stand_in(name); }
};

class Gpu {
public:
    // Puts work on stream().
    using Work = std::function<void()>;

    virtual ~Gpu() = default;

    const GpuFacts &facts() const { return facts_; }
    virtual size_t free_bytes() const = 0;
    virtual void *stream() const = 0;

    // Sizes are never 0.
    virtual DeviceBuffer allocate(size_t bytes) = 0;
    virtual DeviceBuffer slice(const DeviceBuffer &whole, size_t offset, size_t bytes) = 0;

    // These run in the stream's order. The first two also wait for it.
    virtual void upload(const DeviceBuffer &to, size_t offset, std::span<const std::byte> from) = 0;
    virtual void download(std::span<std::byte> to, const DeviceBuffer &from, size_t offset) = 0;
    virtual void copy(const DeviceBuffer &buffer, size_t to, size_t from, size_t bytes) = 0;
    virtual void finish() = 0;

    // Runs `batch` twice, and returns the device's seconds for the second. Both are queued in full before the device
    // starts on them, so the time has no gaps in which it waits for the host.
    virtual double time(const Work &batch) = 0;

    void run(const pooltune::Plan &plan, Pass pass, const DeviceOperands &operands) const;
    // Fills `bytes` of the buffer from `start` on with copies of the first `period` of them.
    void repeat(const DeviceBuffer &buffer, size_t start, size_t period, size_t bytes);

protected:
    GpuFacts facts_;
};

// Whether a batch may be a few items over and over. Indices that count the whole tensor would miss their planes.
inline bool items_can_repeat(const View &view) {
    return view.indices == Indices::Plane;
}

// The driver's first device, with the primary context made current.
std::unique_ptr<Gpu> open_cuda();
// The first device whose name contains $POOLTUNE_OPENCL_DEVICE, and a GPU if any of those is one.
std::unique_ptr<Gpu> open_opencl();
std::unique_ptr<Gpu> open_gpu(Target target);

// Whether a GPU's driver reported it. Most such errors leave the context unusable until the process ends.
bool is_device_fault(const std::exception &error);

}  // namespace pooltune::internal
