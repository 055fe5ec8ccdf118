// The part of OpenCL 1.2 that pooltune uses. It is declared here so that building needs no OpenCL headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace pooltune::internal::opencl {

using Result = int32_t;
using Platform = struct OpaqueClPlatform *;
using Device = struct OpaqueClDevice *;
using Context = struct OpaqueClContext *;
using Queue = struct OpaqueClQueue *;
using Memory = struct OpaqueClMemory *;
using ProgramHandle = struct OpaqueClProgram *;
using Kernel = struct OpaqueClKernel *;
using Event = struct OpaqueClEvent *;

constexpr Result success = 0;

// These have OpenCL's names, in lower case and without the prefix.
constexpr int32_t complete = 0;
constexpr uint32_t device_type = 0x1000;
constexpr uint32_t device_max_mem_alloc_size = 0x1010;
constexpr uint32_t device_mem_base_addr_align = 0x1019;
constexpr uint32_t device_single_fp_config = 0x101B;
constexpr uint32_t device_global_mem_cache_size = 0x101E;
constexpr uint32_t device_global_mem_size = 0x101F;
constexpr uint32_t device_name = 0x102B;
constexpr uint32_t device_double_fp_config = 0x1032;
constexpr uint32_t queue_context = 0x1090;
constexpr uint32_t queue_device = 0x1091;
constexpr uint32_t queue_properties = 0x1093;
constexpr uint32_t mem_flags = 0x1101;
constexpr uint32_t mem_size = 0x1102;
constexpr uint32_t mem_host_ptr = 0x1103;
constexpr uint32_t mem_context = 0x1106;
constexpr uint32_t mem_associated_memobject = 0x1107;
constexpr uint32_t mem_offset = 0x1108;
constexpr uint32_t program_build_log = 0x1183;
constexpr uint32_t buffer_create_type_region = 0x1220;
constexpr uint32_t profiling_command_end = 0x1283;
constexpr uint64_t device_type_gpu = 1 << 2;
constexpr uint64_t device_type_all = 0xFFFFFFFF;
constexpr uint64_t fp_correctly_rounded_divide_sqrt = 1 << 7;
constexpr uint64_t queue_out_of_order_exec_mode_enable = 1 << 0;
constexpr uint64_t queue_profiling_enable = 1 << 1;
constexpr uint64_t mem_read_write = 1 << 0;
constexpr uint64_t mem_write_only = 1 << 1;
constexpr uint64_t mem_read_only = 1 << 2;

// Each is X(result, name, parameters).
#define POOLTUNE_OPENCL_FUNCTIONS(X)                                                                                  \
    /* The runtime's. */                                                                                              \
    X(Result, clGetPlatformIDs, (uint32_t, Platform *, uint32_t *))                                                   \
    X(Result, clGetDeviceInfo, (Device, uint32_t, size_t, void *, size_t *))                                          \
    X(Result, clGetCommandQueueInfo, (Queue, uint32_t, size_t, void *, size_t *))                                     \
    X(Result, clGetMemObjectInfo, (Memory, uint32_t, size_t, void *, size_t *))                                       \
    X(ProgramHandle, clCreateProgramWithSource, (Context, uint32_t, const char **, const size_t *, Result *))         \
    X(Result, clBuildProgram,                                                                                         \
      (ProgramHandle, uint32_t, const Device *, const char *, void (*)(ProgramHandle, void *), void *))               \
    X(Result, clGetProgramBuildInfo, (ProgramHandle, Device, uint32_t, size_t, void *, size_t *))                     \
    X(Result, clReleaseProgram, (ProgramHandle))                                                                      \
    X(Kernel, clCreateKernel, (ProgramHandle, const char *, Result *))                                                \
    X(Result, clReleaseKernel, (Kernel))                                                                              \
    X(Result, clSetKernelArg, (Kernel, uint32_t, size_t, const void *))                                               \
    X(Result, clEnqueueNDRangeKernel,                                                                                 \
      (Queue, Kernel, uint32_t, const size_t *, const size_t *, const size_t *, uint32_t, const Event *, Event *))    \
    X(Memory, clCreateBuffer, (Context, uint64_t, size_t, void *, Result *))                                          \
    X(Result, clReleaseMemObject, (Memory))                                                                           \
    /* Those that only measuring calls. */                                                                            \
    X(Result, clGetDeviceIDs, (Platform, uint64_t, uint32_t, Device *, uint32_t *))                                   \
    X(Context, clCreateContext,                                                                                       \
      (const intptr_t *, uint32_t, const Device *, void (*)(const char *, const void *, size_t, void *), void *,      \
       Result *))                                                                                                     \
    X(Result, clReleaseContext, (Context))                                                                            \
    X(Queue, clCreateCommandQueue, (Context, Device, uint64_t, Result *))                                             \
    X(Result, clReleaseCommandQueue, (Queue))                                                                         \
    X(Memory, clCreateSubBuffer, (Memory, uint64_t, uint32_t, const void *, Result *))                                \
    X(Result, clEnqueueWriteBuffer,                                                                                   \
      (Queue, Memory, uint32_t, size_t, size_t, const void *, uint32_t, const Event *, Event *))                      \
    X(Result, clEnqueueReadBuffer,                                                                                    \
      (Queue, Memory, uint32_t, size_t, size_t, void *, uint32_t, const Event *, Event *))                            \
    X(Result, clEnqueueCopyBuffer, (Queue, Memory, Memory, size_t, size_t, size_t, uint32_t, const Event *, Event *)) \
    X(Result, clEnqueueMarkerWithWaitList, (Queue, uint32_t, const Event *, Event *))                                 \
    X(Event, clCreateUserEvent, (Context, Result *))                                                                  \
    X(Result, clSetUserEventStatus, (Event, int32_t))                                                                 \
    X(Result, clGetEventProfilingInfo, (Event, uint32_t, size_t, void *, size_t *))                                   \
    X(Result, clReleaseEvent, (Event))                                                                                \
    X(Result, clFinish, (Queue))

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define POOLTUNE_DECLARE(result, name, parameters) result(*name) parameters = nullptr;
    POOLTUNE_OPENCL_FUNCTIONS(POOLTUNE_DECLARE)
#undef POOLTUNE_DECLARE
};

// Opens libOpenCL.so.1, once. Throws a Failure with POOLTUNE_NO_DEVICE if it is missing or has no platform.
const Driver &driver();

// Throws a Failure that names `call` and the driver's error.
[[noreturn]] void fail(Result result, const char *call, const char *log = "");

inline void check(Result result, const char *call) {
    if (result != success) fail(result, call);
}

// Calls a function of the driver that returns a Result, and throws if it fails.
#define POOLTUNE_OPENCL(name, ...) \
    ::pooltune::internal::opencl::check(::pooltune::internal::opencl::driver().name(__VA_ARGS__), #name)

// One fixed-size fact, from one of the clGet...Info functions.
template <class Value, class Object>
Value info(Result (*get)(Object, uint32_t, size_t, void *, size_t *), Object object, uint32_t what) {
    Value value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some facts are handles.
    check(get(object, what, sizeof(Value), &value, nullptr), "a query of an OpenCL object");
    return value;
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Result (*)(Handle)>;

// Calls one of the clCreate functions, which report through their last parameter, and owns what it makes.
template <class Handle, class Create, class... Arguments>
Owned<Handle> create(const char *call, Create function, Result (*release)(Handle), Arguments... arguments) {
    Result result = success;
    Owned<Handle> made(function(arguments..., &result), release);
    check(result, call);
    return made;
}

#define POOLTUNE_OPENCL_CREATE(name, release, ...)                                           \
    ::pooltune::internal::opencl::create(#name, ::pooltune::internal::opencl::driver().name, \
                                         ::pooltune::internal::opencl::driver().release, __VA_ARGS__)

}  // namespace pooltune::internal::opencl
