// Device memory, copies and fills.
#include <algorithm>
#include <cstring>

#include "tests/cuda_standin/driver/api.h"

namespace pooltune::standin {
namespace {

constexpr uint64_t device_bytes = uint64_t{2} << 30;

uint8_t *device_range(cuda::Pointer pointer, size_t bytes) {
    return state().memory.nearest(pointer).at(pointer, bytes);
}

// In a call, as opposed to in a kernel, a bad address is no fault.
void check_range(cuda::Pointer pointer, size_t bytes) try {
    if (bytes > 0) device_range(pointer, bytes);
} catch (const Error &error) {
    throw Error(Code::invalid_value, error.what());
}

cuda::Pointer allocate(const Context &context, size_t bytes) {
    require(bytes > 0, Code::invalid_value, "an allocation cannot be empty");
    require(bytes <= device_bytes - state().memory.used(context.device), Code::out_of_memory, "the device is full");
    return state().memory.allocate(bytes, context.id, context.device);
}

template <class Transfer>
void submit_transfer(cuda::Stream handle, size_t bytes, Transfer transfer) {
    current_context();
    submit(find_stream(handle), [bytes, transfer = std::move(transfer)] {
        if (bytes > 0) transfer();
        return nanoseconds_per_operation + nanoseconds_per_byte * double(bytes);
    });
}

}  // namespace

POOLTUNE_CUDA_API cuMemGetInfo_v2(size_t *free, size_t *total) {
    return call(__func__, [&] {
        out(free) = device_bytes - state().memory.used(current_context().device);
        out(total) = device_bytes;
    });
}

POOLTUNE_CUDA_API cuMemAlloc_v2(cuda::Pointer *pointer, size_t bytes) {
    return call(__func__, &Counters::allocations, [&] {
        const Context &context = current_context();
        check_unsafe_call_allowed();
        out(pointer) = allocate(context, bytes);
    });
}

POOLTUNE_CUDA_API cuMemFree_v2(cuda::Pointer pointer) {
    return call(__func__, &Counters::frees, [&] {
        Context &context = current_context();
        check_unsafe_call_allowed();
        finish(context);  // The real driver waits here too.
        check_usable(context);
        if (pointer) state().memory.free(pointer);
    });
}

// The memory exists at once, which is sooner than CUDA promises. A graph keeps what was allocated in its capture.
POOLTUNE_CUDA_API cuMemAllocAsync(cuda::Pointer *pointer, size_t bytes, cuda::Stream stream) {
    return call(__func__, &Counters::allocations,
                [&] { out(pointer) = allocate(*find_stream(stream).context, bytes); });
}

POOLTUNE_CUDA_API cuMemFreeAsync(cuda::Pointer pointer, cuda::Stream handle) {
    return call(__func__, &Counters::frees, [&] {
        check_range(pointer, 1);
        Stream &stream = find_stream(handle);
        submit(stream, [pointer, again = stream.capture.has_value()] {
            if (again) {
                std::ranges::fill(state().memory.nearest(pointer).bytes, poison);
            } else {
                state().memory.free(pointer);
            }
            return 0.0;
        });
    });
}

POOLTUNE_CUDA_API cuPointerGetAttribute(void *value, int attribute, cuda::Pointer pointer) {
    return call(__func__, [&] {
        check_range(pointer, 1);
        const Allocation &allocation = state().memory.nearest(pointer);
        if (attribute == cuda::pointer_device_ordinal) {
            out(static_cast<int *>(value)) = allocation.device;
            return;
        }
        require(attribute == cuda::pointer_context, Code::invalid_value, "the stand-in does not have that attribute");
        for (Context &context : state().contexts) {
            if (context.id == allocation.context_id) out(static_cast<void **>(value)) = &context;
        }
    });
}

// Host memory is pageable, so it is read during the call, as the real driver's staging does.
POOLTUNE_CUDA_API cuMemcpyHtoDAsync_v2(cuda::Pointer to, const void *from, size_t bytes, cuda::Stream stream) {
    return call(__func__, &Counters::copies, [&] {
        check_range(to, bytes);
        require(from || bytes == 0, Code::invalid_value, "the source is null");
        submit_transfer(stream, bytes, [to, staged = std::string(static_cast<const char *>(from), bytes)] {
            std::memcpy(device_range(to, staged.size()), staged.data(), staged.size());
        });
    });
}

POOLTUNE_CUDA_API cuMemcpyDtoHAsync_v2(void *to, cuda::Pointer from, size_t bytes, cuda::Stream stream) {
    return call(__func__, &Counters::copies, [&] {
        check_range(from, bytes);
        require(to || bytes == 0, Code::invalid_value, "the destination is null");
        submit_transfer(stream, bytes, [=] { std::memcpy(to, device_range(from, bytes), bytes); });
    });
}

POOLTUNE_CUDA_API cuMemcpyDtoDAsync_v2(cuda::Pointer to, cuda::Pointer from, size_t bytes, cuda::Stream stream) {
    return call(__func__, &Counters::copies, [&] {
        check_range(to, bytes);
        check_range(from, bytes);
        submit_transfer(stream, bytes,
                        [=] { std::memmove(device_range(to, bytes), device_range(from, bytes), bytes); });
    });
}

POOLTUNE_CUDA_API cuMemsetD8Async(cuda::Pointer to, unsigned char value, size_t bytes, cuda::Stream stream) {
    return call(__func__, &Counters::copies, [&] {
        check_range(to, bytes);
        submit_transfer(stream, bytes, [=] { std::memset(device_range(to, bytes), value, bytes); });
    });
}

}  // namespace pooltune::standin
