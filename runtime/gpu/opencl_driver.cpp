#include "runtime/gpu/opencl_driver.h"

#include "runtime/gpu/library.h"

namespace pooltune::internal::opencl {
namespace {

constexpr Result mem_object_allocation_failure = -4;
constexpr Result out_of_host_memory = -6;

// OpenCL has no function for this. These are the errors that our calls can meet.
std::string error_name(Result result) {
    switch (result) {
        case -2: return "CL_DEVICE_NOT_AVAILABLE";
        case -3: return "CL_COMPILER_NOT_AVAILABLE";
        case mem_object_allocation_failure: return "CL_MEM_OBJECT_ALLOCATION_FAILURE";
        case -5: return "CL_OUT_OF_RESOURCES";
        case out_of_host_memory: return "CL_OUT_OF_HOST_MEMORY";
        case -11: return "CL_BUILD_PROGRAM_FAILURE";
        case -30: return "CL_INVALID_VALUE";
        case -34: return "CL_INVALID_CONTEXT";
        case -36: return "CL_INVALID_COMMAND_QUEUE";
        case -38: return "CL_INVALID_MEM_OBJECT";
        case -54: return "CL_INVALID_WORK_GROUP_SIZE";
        case -55: return "CL_INVALID_WORK_ITEM_SIZE";
        case -61: return "CL_INVALID_BUFFER_SIZE";
        default: return concat("OpenCL error ", result);
    }
}

Driver open_driver() {
    const DriverLibrary library("libOpenCL.so.1", "an OpenCL 1.2 loader and the GPU's OpenCL driver");
    Driver functions;
#define POOLTUNE_BIND(result, name, parameters) library.bind(functions.name, #name);
    POOLTUNE_OPENCL_FUNCTIONS(POOLTUNE_BIND)
#undef POOLTUNE_BIND
    uint32_t platforms = 0;
    if (functions.clGetPlatformIDs(0, nullptr, &platforms) == success && platforms > 0) return functions;
    throw Failure(POOLTUNE_NO_DEVICE, "OpenCL has no platform: install the GPU's OpenCL driver");
}

}  // namespace

const Driver &driver() {
    static const Driver functions = open_driver();
    return functions;
}

void fail(Result result, const char *call, const char *log) {
    const bool memory = result == mem_object_allocation_failure || result == out_of_host_memory;
    throw Failure(memory ? POOLTUNE_OUT_OF_MEMORY : POOLTUNE_DEVICE_ERROR, call, " failed with ", error_name(result),
                  *log == '\0' ? "" : ": ", log);
}

}  // namespace pooltune::internal::opencl
