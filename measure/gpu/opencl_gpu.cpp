#include <algorithm>
#include <array>
#include <cstdlib>

#include "measure/gpu/gpu.h"
#include "runtime/failure.h"
#include "runtime/gpu/opencl_driver.h"

namespace pooltune::internal {
namespace {

using opencl::Owned;

template <class Value>
Value device_info(opencl::Device device, uint32_t what) {
    return opencl::info<Value>(opencl::driver().clGetDeviceInfo, device, what);
}

std::string name_of(opencl::Device device) {
    return device_info<std::array<char, 1024>>(device, opencl::device_name).data();
}

std::vector<opencl::Device> all_devices() {
    uint32_t count = 0;
    POOLTUNE_OPENCL(clGetPlatformIDs, 0, nullptr, &count);
    std::vector<opencl::Platform> platforms(count);
    POOLTUNE_OPENCL(clGetPlatformIDs, count, platforms.data(), nullptr);
    std::vector<opencl::Device> devices;
    for (const opencl::Platform platform : platforms) {
        // A platform with no device gives an error.
        if (opencl::driver().clGetDeviceIDs(platform, opencl::device_type_all, 0, nullptr, &count) != opencl::success)
            continue;
        devices.resize(devices.size() + count);
        POOLTUNE_OPENCL(clGetDeviceIDs, platform, opencl::device_type_all, count, &devices[devices.size() - count],
                        nullptr);
    }
    return devices;
}

opencl::Device choose_device() {
    const char *wanted = std::getenv("POOLTUNE_OPENCL_DEVICE");
    std::vector<opencl::Device> devices = all_devices();
    if (devices.empty()) throw Failure(POOLTUNE_NO_DEVICE, "OpenCL has no device");
    std::stable_partition(devices.begin(), devices.end(), [](opencl::Device device) {
        return (device_info<uint64_t>(device, opencl::device_type) & opencl::device_type_gpu) != 0;
    });
    std::vector<std::string> others;
    for (const opencl::Device device : devices) {
        if (wanted == nullptr || others.emplace_back(name_of(device)).find(wanted) != std::string::npos) return device;
    }
    throw Failure(POOLTUNE_NO_DEVICE, "POOLTUNE_OPENCL_DEVICE is '", wanted,
                  "', but the devices are: ", join(others, "; "));
}

opencl::Memory memory(const DeviceBuffer &buffer) {
    return static_cast<opencl::Memory>(buffer.get());
}

class OpenClGpu final : public Gpu {
public:
    OpenClGpu()
        : device_(choose_device()),
          context_(POOLTUNE_OPENCL_CREATE(clCreateContext, clReleaseContext, nullptr, 1, &device_, nullptr, nullptr)),
          queue_(POOLTUNE_OPENCL_CREATE(clCreateCommandQueue, clReleaseCommandQueue, context_.get(), device_,
                                        opencl::queue_profiling_enable)) {
        // Drivers for GPUs report a first-level cache here, and OpenCL has no way to ask for the last level.
        // 256 MiB is the largest that AMD's have.
        constexpr uint64_t largest_gpu_cache = 256 << 20;
        const bool gpu = (device_info<uint64_t>(device_, opencl::device_type) & opencl::device_type_gpu) != 0;
        const auto reported = device_info<uint64_t>(device_, opencl::device_global_mem_cache_size);
        facts_ = {.target = Target::OpenCl,
                  .name = name_of(device_),
                  .cache_bytes = gpu ? std::max(reported, largest_gpu_cache) : reported,
                  .slice_alignment = device_info<uint32_t>(device_, opencl::device_mem_base_addr_align) / 8};
    }

    // OpenCL does not say how much is in use.
    size_t free_bytes() const override { return device_info<uint64_t>(device_, opencl::device_global_mem_size); }

    void *stream() const override { return queue_.get(); }

    DeviceBuffer allocate(size_t bytes) override {
        const auto most = device_info<uint64_t>(device_, opencl::device_max_mem_alloc_size);
        if (bytes > most) {
            throw Failure(POOLTUNE_OUT_OF_MEMORY, "a buffer of ", bytes,
                          " bytes is needed, but this device's limit is ", most);
        }
        return POOLTUNE_OPENCL_CREATE(clCreateBuffer, clReleaseMemObject, context_.get(), opencl::mem_read_write, bytes,
                                      nullptr);
    }

    DeviceBuffer slice(const DeviceBuffer &whole, size_t offset, size_t bytes) override {
        const std::array region{offset, bytes};
        return POOLTUNE_OPENCL_CREATE(clCreateSubBuffer, clReleaseMemObject, memory(whole), 0,
                                      opencl::buffer_create_type_region, region.data());
    }

    void upload(const DeviceBuffer &to, size_t offset, std::span<const std::byte> from) override {
        POOLTUNE_OPENCL(clEnqueueWriteBuffer, queue_.get(), memory(to), 1, offset, from.size(), from.data(), 0, nullptr,
                        nullptr);
        finish();
    }

    void download(std::span<std::byte> to, const DeviceBuffer &from, size_t offset) override {
        POOLTUNE_OPENCL(clEnqueueReadBuffer, queue_.get(), memory(from), 1, offset, to.size(), to.data(), 0, nullptr,
                        nullptr);
    }

    void copy(const DeviceBuffer &buffer, size_t to, size_t from, size_t bytes) override {
        POOLTUNE_OPENCL(clEnqueueCopyBuffer, queue_.get(), memory(buffer), memory(buffer), from, to, bytes, 0, nullptr,
                        nullptr);
    }

    void finish() override { POOLTUNE_OPENCL(clFinish, queue_.get()); }

    // The queue stands at a closed gate until everything is in it.
    double time(const Work &batch) override {
        const auto gate = POOLTUNE_OPENCL_CREATE(clCreateUserEvent, clReleaseEvent, context_.get());
        // Also opens it if `batch` throws, or the queue would never drain.
        std::shared_ptr<opencl::OpaqueClEvent> closed(
            gate.get(), [](opencl::Event event) { opencl::driver().clSetUserEventStatus(event, opencl::complete); });
        mark(gate.get());
        batch();
        const auto start = mark();
        batch();
        const auto end = mark();
        closed.reset();
        finish();
        return static_cast<double>(nanoseconds(end) - nanoseconds(start)) * 1e-9;
    }

private:
    Owned<opencl::Event> mark(opencl::Event after = nullptr) {
        opencl::Event event = nullptr;
        POOLTUNE_OPENCL(clEnqueueMarkerWithWaitList, queue_.get(), after == nullptr ? 0 : 1,
                        after == nullptr ? nullptr : &after, &event);
        return {event, opencl::driver().clReleaseEvent};
    }

    static int64_t nanoseconds(const Owned<opencl::Event> &event) {
        return opencl::info<int64_t>(opencl::driver().clGetEventProfilingInfo, event.get(),
                                     opencl::profiling_command_end);
    }

    opencl::Device device_;
    Owned<opencl::Context> context_;
    Owned<opencl::Queue> queue_;
};

}  // namespace

std::unique_ptr<Gpu> open_opencl() {
    return std::make_unique<OpenClGpu>();
}

}  // namespace pooltune::internal
