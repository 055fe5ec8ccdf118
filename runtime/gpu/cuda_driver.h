// The part of the CUDA driver API that pooltune uses. It is declared here so that building needs no CUDA toolkit.
// Functions have the names that libcuda.so.1 exports, which cuda.h hides behind macros. All exist since CUDA 12.0.
#pragma once

#include <cstddef>

namespace pooltune::internal::cuda {

using Result = int;
using Device = int;
using Pointer = unsigned long long;
using Context = struct OpaqueContext *;
using Module = struct OpaqueModule *;
using Function = struct OpaqueFunction *;
using Stream = struct OpaqueStream *;  // Null, 1 and 2 are the default streams of the current context.
using Event = struct OpaqueEvent *;
using Graph = struct OpaqueGraph *;
using GraphExec = struct OpaqueGraphExec *;

constexpr Result success = 0;
constexpr Result error_out_of_memory = 2;
constexpr Result error_invalid_context = 201;

constexpr int device_l2_cache_size = 38;
constexpr int pointer_context = 1;
constexpr int pointer_device_ordinal = 9;
constexpr int jit_error_log_buffer = 5;
constexpr int jit_error_log_buffer_size = 6;
constexpr int capture_mode_global = 0;
constexpr int capture_mode_relaxed = 2;
constexpr unsigned stream_non_blocking = 1;

// Each is X(name, parameters), and returns a Result.
#define POOLTUNE_CUDA_FUNCTIONS(X)                                                                               \
    /* The runtime's. */                                                                                         \
    X(cuInit, (unsigned flags))                                                                                  \
    X(cuGetErrorName, (Result error, const char **name))                                                         \
    X(cuDeviceGet, (Device * device, int ordinal))                                                               \
    X(cuDevicePrimaryCtxRetain, (Context * context, Device device))                                              \
    X(cuDevicePrimaryCtxRelease_v2, (Device device))                                                             \
    X(cuCtxGetCurrent, (Context * context))                                                                      \
    X(cuCtxGetId, (Context context, unsigned long long *id))                                                     \
    X(cuCtxPushCurrent_v2, (Context context))                                                                    \
    X(cuCtxPopCurrent_v2, (Context * context))                                                                   \
    X(cuStreamGetCtx, (Stream stream, Context * context))                                                        \
    X(cuPointerGetAttribute, (void *value, int attribute, Pointer pointer))                                      \
    X(cuThreadExchangeStreamCaptureMode, (int *mode))                                                            \
    X(cuModuleLoadDataEx, (Module * loaded, const void *image, unsigned count, int *options, void **values))     \
    X(cuModuleGetFunction, (Function * function, Module loaded, const char *name))                               \
    X(cuLaunchKernel,                                                                                            \
      (Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
       unsigned block_z, unsigned shared_bytes, Stream stream, void **arguments, void **extra))                  \
    X(cuMemAllocAsync, (Pointer * pointer, size_t bytes, Stream stream))                                         \
    X(cuMemFreeAsync, (Pointer pointer, Stream stream))                                                          \
    /* Those that only measuring and the tests call. */                                                          \
    X(cuDeviceGetCount, (int *count))                                                                            \
    X(cuDeviceGetName, (char *name, int length, Device device))                                                  \
    X(cuDeviceGetAttribute, (int *value, int attribute, Device device))                                          \
    X(cuCtxCreate_v2, (Context * context, unsigned flags, Device device))                                        \
    X(cuCtxDestroy_v2, (Context context))                                                                        \
    X(cuCtxSetCurrent, (Context context))                                                                        \
    X(cuMemGetInfo_v2, (size_t * free, size_t * total))                                                          \
    X(cuMemAlloc_v2, (Pointer * pointer, size_t bytes))                                                          \
    X(cuMemFree_v2, (Pointer pointer))                                                                           \
    X(cuMemcpyHtoDAsync_v2, (Pointer to, const void *from, size_t bytes, Stream stream))                         \
    X(cuMemcpyDtoHAsync_v2, (void *to, Pointer from, size_t bytes, Stream stream))                               \
    X(cuMemcpyDtoDAsync_v2, (Pointer to, Pointer from, size_t bytes, Stream stream))                             \
    X(cuMemsetD8Async, (Pointer to, unsigned char value, size_t bytes, Stream stream))                           \
    X(cuStreamCreate, (Stream * stream, unsigned flags))                                                         \
    X(cuStreamDestroy_v2, (Stream stream))                                                                       \
    X(cuStreamSynchronize, (Stream stream))                                                                      \
    X(cuStreamBeginCapture_v2, (Stream stream, int mode))                                                        \
    X(cuStreamEndCapture, (Stream stream, Graph * graph))                                                        \
    X(cuGraphInstantiateWithFlags, (GraphExec * executable, Graph graph, unsigned long long flags))              \
    X(cuGraphUpload, (GraphExec executable, Stream stream))                                                      \
    X(cuGraphLaunch, (GraphExec executable, Stream stream))                                                      \
    X(cuGraphExecDestroy, (GraphExec executable))                                                                \
    X(cuGraphDestroy, (Graph graph))                                                                             \
    X(cuEventCreate, (Event * event, unsigned flags))                                                            \
    X(cuEventRecord, (Event event, Stream stream))                                                               \
    X(cuEventElapsedTime, (float *milliseconds, Event start, Event end))                                         \
    X(cuEventDestroy_v2, (Event event))

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define POOLTUNE_DECLARE(name, parameters) Result(*name) parameters = nullptr;
    POOLTUNE_CUDA_FUNCTIONS(POOLTUNE_DECLARE)
#undef POOLTUNE_DECLARE
};

// Opens libcuda.so.1 and calls cuInit, once. Throws a Failure with POOLTUNE_NO_DEVICE if either fails.
const Driver &driver();

// Throws a Failure that names `call` and the driver's error.
[[noreturn]] void fail(Result result, const char *call, const char *log = "");

inline void check(Result result, const char *call) {
    if (result != success) fail(result, call);
}

// Calls a function of the driver, and throws if it fails.
#define POOLTUNE_CUDA(name, ...) \
    ::pooltune::internal::cuda::check(::pooltune::internal::cuda::driver().name(__VA_ARGS__), #name)

}  // namespace pooltune::internal::cuda
