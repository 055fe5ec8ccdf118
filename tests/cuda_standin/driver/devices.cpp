// Initialisation and the devices' properties.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tests/cuda_standin/driver/api.h"

namespace pooltune::standin {

void check_device(int device) {
    require(device >= 0 && device < state().devices, Code::invalid_device, "there is no such device");
}

POOLTUNE_CUDA_API cuInit(unsigned flags) try {
    const std::lock_guard lock(state().mutex);
    if (state().devices == 0) read_environment();
    inject_failure("cuInit");
    require(flags == 0, Code::invalid_value, "the flags must be 0");
    if (state().devices > 0) return Code::success;
    const char *count = std::getenv("POOLTUNE_STANDIN_DEVICES");
    state().devices = count ? std::clamp(std::atoi(count), 0, max_devices) : max_devices;
    require(state().devices > 0, Code::no_device, "POOLTUNE_STANDIN_DEVICES leaves no device");
    return Code::success;
} catch (const Error &error) {
    const std::lock_guard lock(state().mutex);
    return report("cuInit", error);
}

POOLTUNE_CUDA_API cuDeviceGetCount(int *count) {
    return call(__func__, [&] { out(count) = state().devices; });
}

POOLTUNE_CUDA_API cuDeviceGet(int *device, int ordinal) {
    return call(__func__, [&] {
        check_device(ordinal);
        out(device) = ordinal;
    });
}

POOLTUNE_CUDA_API cuDeviceGetName(char *name, int length, int device) {
    return call(__func__, [&] {
        check_device(device);
        require(name && length > 0, Code::invalid_value, "there is no room for the name");
        std::snprintf(name, length, "pooltune stand-in %d", device);
    });
}

POOLTUNE_CUDA_API cuDeviceGetAttribute(int *value, int attribute, int device) {
    return call(__func__, [&] {
        check_device(device);
        require(attribute == cuda::device_l2_cache_size, Code::invalid_value, "the stand-in lacks that attribute");
        out(value) = 256 << 10;  // Small, so that flushing it is quick.
    });
}

}  // namespace pooltune::standin
