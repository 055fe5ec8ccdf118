// One small layer with known answers, and shorthand for running it on a GPU.
#pragma once

#include <gmock/gmock.h>

#include "tests/gpu/allocations.h"
#include "tests/gpu/devices.h"
#include "tests/gpu/marker_kernels.h"
#include "tests/runtime/pooling.h"

namespace pooltune::internal {

inline const Floats marker_input{1, 2, 4, 3, 5, 6, 8, 7};
inline const Floats pooled{2, 4, 6, 8};
inline const Floats marked(4, gpu_marker);
inline const Floats untouched(4, garbage);

inline pooltune::Plan marker_plan(const pooltune::Context &context, Target target, bool require_tuned = false) {
    return plan_pass(context, marker_layer(2), Pass::Forward, require_tuned, target);
}

// `skip` elements lie before it in its allocation.
template <class T = float>
DeviceBuffer to_device(Gpu &gpu, const std::vector<T> &values, size_t skip = 0) {
    const std::span bytes = std::as_bytes(std::span(values));
    const DeviceBuffer whole = gpu.allocate(skip * sizeof(T) + bytes.size());
    gpu.upload(whole, skip * sizeof(T), bytes);
    return skip == 0 ? whole : gpu.slice(whole, skip * sizeof(T), bytes.size());
}

template <class T = float>
std::vector<T> to_host(Gpu &gpu, const DeviceBuffer &buffer, size_t count = pooled.size()) {
    std::vector<T> values(count);
    gpu.download(std::as_writable_bytes(std::span(values)), buffer, 0);
    return values;
}

inline auto refuses(const std::string &message) {
    return fails_with(POOLTUNE_INVALID_ARGUMENT, message);
}

template <Target target>
class OnGpu : public testing::Test {
protected:
    pooltune::Call call() const { return {.x = x.get(), .y = y.get(), .stream = gpu->stream()}; }
    Floats result() const { return to_host(*gpu, y); }

    const std::unique_ptr<Gpu> gpu = open_test_gpu(target);
    const pooltune::Context context;
    DeviceBuffer x = to_device(*gpu, marker_input);
    DeviceBuffer y = to_device(*gpu, untouched);
};

}  // namespace pooltune::internal
