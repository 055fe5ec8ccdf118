// Compares our declarations of the driver API with NVIDIA's. The runtime and the stand-in share them, so a mistake
// would otherwise show only on hardware.
#include <cstdio>

#ifdef CUDA_HEADER
// With this, cuda.h declares each version of a function under the name that the driver exports.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#endif

#if CUDA_VERSION < 12000

int main() {
    std::puts("Skipped, since there is no cuda.h of CUDA 12.0 or later");
}

#else

#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <type_traits>

#include "runtime/gpu/cuda_driver.h"
#include "tests/cuda_standin/error.h"

namespace {

using namespace pooltune::internal::cuda;

// Our type for one of cuda.h's. Enumerations are passed as ints.
template <class T>
struct Ours
    : std::conditional<std::is_enum_v<T> && sizeof(std::conditional_t<std::is_enum_v<T>, T, char>) == 4, int, T> {};
template <class T>
struct Ours<T *> : std::add_pointer<typename Ours<T>::type> {};
template <class Returned, class... Parameters>
struct Ours<Returned(Parameters...)> {
    using type = typename Ours<Returned>::type(typename Ours<Parameters>::type...);
};
// clang-format off
template <> struct Ours<CUcontext> : std::type_identity<Context> {};
template <> struct Ours<CUmodule> : std::type_identity<Module> {};
template <> struct Ours<CUfunction> : std::type_identity<Function> {};
template <> struct Ours<CUstream> : std::type_identity<Stream> {};
template <> struct Ours<CUevent> : std::type_identity<Event> {};
template <> struct Ours<CUgraph> : std::type_identity<Graph> {};
template <> struct Ours<CUgraphExec> : std::type_identity<GraphExec> {};
// clang-format on

int failures = 0;

void expect(bool holds, const std::string &what) {
    if (holds) return;
    std::printf("%s differs from %s\n", what.c_str(), CUDA_HEADER);
    failures++;
}

// The export that each documented name stands for, where that has a suffix: cuMemAlloc is cuMemAlloc_v2.
std::map<std::string, std::string> read_versions() {
    // The newer versions of these came after CUDA 12.0.
    std::map<std::string, std::string> versions{{"cuCtxCreate", "cuCtxCreate_v2"},
                                                {"cuEventElapsedTime", "cuEventElapsedTime"}};
    std::ifstream header(CUDA_HEADER);
    for (std::string line; std::getline(header, line);) {
        std::string directive, name, value;
        std::istringstream(line) >> directive >> name >> value;
        const size_t start = value.find(name + "_v");
        if (directive == "#define" && start != value.npos) versions.emplace(name, value.substr(start, name.size() + 3));
    }
    return versions;
}

void compare_function(const std::string &name, bool same_type) {
    static const std::map<std::string, std::string> versions = read_versions();
    const std::string stem = name.substr(0, name.find('_'));
    expect(name == (versions.contains(stem) ? versions.at(stem) : stem), "The version of " + name);
    expect(same_type, "The signature of " + name);
}

}  // namespace

int main() {
#define COMPARE_FUNCTION(name, parameters) \
    compare_function(#name, std::is_same_v<Ours<decltype(&::name)>::type, decltype(Driver::name)>);
    POOLTUNE_CUDA_FUNCTIONS(COMPARE_FUNCTION)

#define COMPARE_ERROR(name, value, theirs) expect((value) == (theirs), #theirs);
    POOLTUNE_STANDIN_ERRORS(COMPARE_ERROR)

#define COMPARE(ours, theirs) expect(int(ours) == int(theirs), #ours)
    COMPARE(success, CUDA_SUCCESS);
    COMPARE(error_out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
    COMPARE(error_invalid_context, CUDA_ERROR_INVALID_CONTEXT);
    COMPARE(device_l2_cache_size, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    COMPARE(pointer_context, CU_POINTER_ATTRIBUTE_CONTEXT);
    COMPARE(pointer_device_ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    COMPARE(jit_error_log_buffer, CU_JIT_ERROR_LOG_BUFFER);
    COMPARE(jit_error_log_buffer_size, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
    COMPARE(capture_mode_global, CU_STREAM_CAPTURE_MODE_GLOBAL);
    COMPARE(capture_mode_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
    COMPARE(stream_non_blocking, CU_STREAM_NON_BLOCKING);
    expect(CU_STREAM_LEGACY == CUstream(1) && CU_STREAM_PER_THREAD == CUstream(2), "A default stream's handle");
    return failures > 0;
}

#endif
