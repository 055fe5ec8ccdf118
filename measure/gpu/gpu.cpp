#include "measure/gpu/gpu.h"

#include "runtime/failure.h"

namespace pooltune::internal {

void Gpu::run(const pooltune::Plan &plan, Pass pass, const DeviceOperands &operands) const {
    const auto handle = [](const DeviceBuffer &buffer) { return std::span(static_cast<std::byte *>(buffer.get()), 0); };
    run_pass(plan, pass,
             {handle(operands.source), handle(operands.result), handle(operands.saved), handle(operands.x),
              handle(operands.y)},
             stream());
}

void Gpu::repeat(const DeviceBuffer &buffer, size_t start, size_t period, size_t bytes) {
    for (size_t done = period; done < bytes; done *= 2) copy(buffer, start + done, start, std::min(done, bytes - done));
}

std::unique_ptr<Gpu> open_gpu(Target target) {
    return target == Target::Cuda ? open_cuda() : open_opencl();
}

bool is_device_fault(const std::exception &error) {
    if (const auto *ours = dynamic_cast<const Failure *>(&error)) return ours->status() == POOLTUNE_DEVICE_ERROR;
    const auto *runtimes = dynamic_cast<const pooltune::Error *>(&error);
    return runtimes != nullptr && runtimes->status() == POOLTUNE_DEVICE_ERROR;
}

}  // namespace pooltune::internal
