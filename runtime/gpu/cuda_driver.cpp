#include "runtime/gpu/cuda_driver.h"

#include "runtime/gpu/library.h"

namespace pooltune::internal::cuda {
namespace {

std::string error_name(const Driver &functions, Result result) {
    const char *name = nullptr;
    return functions.cuGetErrorName(result, &name) == success ? name : concat("error ", result);
}

Driver open_driver() {
    const DriverLibrary library("libcuda.so.1", "an NVIDIA driver for CUDA 12.0 or later");
    Driver functions;
#define POOLTUNE_BIND(name, parameters) library.bind(functions.name, #name);
    POOLTUNE_CUDA_FUNCTIONS(POOLTUNE_BIND)
#undef POOLTUNE_BIND
    const Result result = functions.cuInit(0);
    if (result == success) return functions;
    throw Failure(POOLTUNE_NO_DEVICE, "the CUDA driver has no GPU to use: cuInit gave ", error_name(functions, result));
}

}  // namespace

const Driver &driver() {
    static const Driver functions = open_driver();
    return functions;
}

void fail(Result result, const char *call, const char *log) {
    throw Failure(result == error_out_of_memory ? POOLTUNE_OUT_OF_MEMORY : POOLTUNE_DEVICE_ERROR, call, " failed with ",
                  error_name(driver(), result), *log == '\0' ? "" : ": ", log);
}

}  // namespace pooltune::internal::cuda
