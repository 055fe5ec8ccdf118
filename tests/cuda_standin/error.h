// The driver's error codes, and the exception that carries one to the API's boundary.
#pragma once

#include <stdexcept>
#include <string>

namespace pooltune::standin {

#define POOLTUNE_STANDIN_ERRORS(X)                                       \
    X(invalid_value, 1, CUDA_ERROR_INVALID_VALUE)                        \
    X(out_of_memory, 2, CUDA_ERROR_OUT_OF_MEMORY)                        \
    X(not_initialized, 3, CUDA_ERROR_NOT_INITIALIZED)                    \
    X(no_device, 100, CUDA_ERROR_NO_DEVICE)                              \
    X(invalid_device, 101, CUDA_ERROR_INVALID_DEVICE)                    \
    X(invalid_context, 201, CUDA_ERROR_INVALID_CONTEXT)                  \
    X(invalid_ptx, 218, CUDA_ERROR_INVALID_PTX)                          \
    X(invalid_handle, 400, CUDA_ERROR_INVALID_HANDLE)                    \
    X(illegal_state, 401, CUDA_ERROR_ILLEGAL_STATE)                      \
    X(not_found, 500, CUDA_ERROR_NOT_FOUND)                              \
    X(not_ready, 600, CUDA_ERROR_NOT_READY)                              \
    X(illegal_address, 700, CUDA_ERROR_ILLEGAL_ADDRESS)                  \
    X(launch_out_of_resources, 701, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)  \
    X(context_is_destroyed, 709, CUDA_ERROR_CONTEXT_IS_DESTROYED)        \
    X(assertion, 710, CUDA_ERROR_ASSERT)                                 \
    X(hardware_stack_error, 714, CUDA_ERROR_HARDWARE_STACK_ERROR)        \
    X(illegal_instruction, 715, CUDA_ERROR_ILLEGAL_INSTRUCTION)          \
    X(misaligned_address, 716, CUDA_ERROR_MISALIGNED_ADDRESS)            \
    X(launch_failed, 719, CUDA_ERROR_LAUNCH_FAILED)                      \
    X(not_supported, 801, CUDA_ERROR_NOT_SUPPORTED)                      \
    X(capture_unsupported, 900, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)   \
    X(capture_invalidated, 901, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)   \
    X(capture_implicit, 906, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)         \
    X(capture_wrong_thread, 908, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) \
    X(unknown, 999, CUDA_ERROR_UNKNOWN)

// Not an enum class, since the API returns these as ints.
struct Code {
#define POOLTUNE_ENUMERATE(name, value, text) name = (value),
    enum : int { success = 0, POOLTUNE_STANDIN_ERRORS(POOLTUNE_ENUMERATE) };
#undef POOLTUNE_ENUMERATE
};

struct Error : std::runtime_error {
    Error(int code, const std::string &reason) : std::runtime_error(reason), code(code) {}
    int code;
};

inline void require(bool holds, int code, const char *reason) {
    if (!holds) throw Error(code, reason);
}

}  // namespace pooltune::standin
