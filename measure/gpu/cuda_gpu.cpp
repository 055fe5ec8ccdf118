#include <array>

#include "measure/gpu/cuda_graph.h"
#include "measure/gpu/gpu.h"

namespace pooltune::internal {
namespace {

cuda::Pointer address(const DeviceBuffer &buffer, size_t offset) {
    return reinterpret_cast<cuda::Pointer>(buffer.get()) + offset;
}

std::shared_ptr<cuda::OpaqueEvent> make_event() {
    cuda::Event event = nullptr;
    POOLTUNE_CUDA(cuEventCreate, &event, 0);
    return {event, cuda::driver().cuEventDestroy_v2};
}

class CudaGpu final : public Gpu {
public:
    CudaGpu() {
        cuda::Device device = 0;
        POOLTUNE_CUDA(cuDeviceGet, &device, 0);
        std::array<char, 256> name{};
        POOLTUNE_CUDA(cuDeviceGetName, name.data(), name.size() - 1, device);
        int cache = 0;
        POOLTUNE_CUDA(cuDeviceGetAttribute, &cache, cuda::device_l2_cache_size, device);
        facts_ = {.target = Target::Cuda, .name = name.data(), .cache_bytes = static_cast<size_t>(cache)};

        cuda::Context context = nullptr;
        POOLTUNE_CUDA(cuDevicePrimaryCtxRetain, &context, device);
        context_.reset(context, [device](cuda::Context) {
            cuda::driver().cuCtxSetCurrent(nullptr);
            cuda::driver().cuDevicePrimaryCtxRelease_v2(device);
        });
        POOLTUNE_CUDA(cuCtxSetCurrent, context);
        cuda::Stream stream = nullptr;
        POOLTUNE_CUDA(cuStreamCreate, &stream, cuda::stream_non_blocking);
        stream_.reset(stream, cuda::driver().cuStreamDestroy_v2);
    }

    size_t free_bytes() const override {
        size_t free = 0;
        size_t total = 0;
        POOLTUNE_CUDA(cuMemGetInfo_v2, &free, &total);
        return free;
    }

    void *stream() const override { return stream_.get(); }

    DeviceBuffer allocate(size_t bytes) override {
        cuda::Pointer pointer = 0;
        POOLTUNE_CUDA(cuMemAlloc_v2, &pointer, bytes);
        return {reinterpret_cast<void *>(pointer), [pointer](void *) { cuda::driver().cuMemFree_v2(pointer); }};
    }

    DeviceBuffer slice(const DeviceBuffer &whole, size_t offset, size_t /*bytes*/) override {
        return {whole, reinterpret_cast<void *>(address(whole, offset))};
    }

    void upload(const DeviceBuffer &to, size_t offset, std::span<const std::byte> from) override {
        POOLTUNE_CUDA(cuMemcpyHtoDAsync_v2, address(to, offset), from.data(), from.size(), stream_.get());
        finish();
    }

    void download(std::span<std::byte> to, const DeviceBuffer &from, size_t offset) override {
        POOLTUNE_CUDA(cuMemcpyDtoHAsync_v2, to.data(), address(from, offset), to.size(), stream_.get());
        finish();
    }

    void copy(const DeviceBuffer &buffer, size_t to, size_t from, size_t bytes) override {
        POOLTUNE_CUDA(cuMemcpyDtoDAsync_v2, address(buffer, to), address(buffer, from), bytes, stream_.get());
    }

    void finish() override { POOLTUNE_CUDA(cuStreamSynchronize, stream_.get()); }

    // The first graph keeps the device busy while the host launches the second. It is a capture of its own, since
    // replaying one would bring back the tensors that it has just left in the cache.
    double time(const Work &batch) override {
        const CudaGraph lead(stream_.get(), batch);
        const CudaGraph timed(stream_.get(), batch);
        const auto start = make_event();
        const auto end = make_event();
        lead.launch();
        POOLTUNE_CUDA(cuEventRecord, start.get(), stream_.get());
        timed.launch();
        POOLTUNE_CUDA(cuEventRecord, end.get(), stream_.get());
        finish();
        float milliseconds = 0;
        POOLTUNE_CUDA(cuEventElapsedTime, &milliseconds, start.get(), end.get());
        return milliseconds * 1e-3;
    }

private:
    std::shared_ptr<cuda::OpaqueContext> context_;
    std::shared_ptr<cuda::OpaqueStream> stream_;
};

}  // namespace

std::unique_ptr<Gpu> open_cuda() {
    return std::make_unique<CudaGpu>();
}

}  // namespace pooltune::internal
