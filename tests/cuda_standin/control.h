// How tests inspect and steer the stand-in for the CUDA driver.
//
// The stand-in is a libcuda.so.1 in a folder of its own. A program finds it once that folder is in LD_LIBRARY_PATH,
// or once it has been opened by its path, as control() does. It has two devices, named "pooltune stand-in 0" and
// "pooltune stand-in 1". Device addresses cannot be read from the host. Work waits in its stream until something
// synchronises with it, so a missing wait shows as stale data.
//
// Child processes are steered through the environment:
//   POOLTUNE_STANDIN_FAIL=cuLaunchKernel:700:3   as fail("cuLaunchKernel", 700, 3)
//   POOLTUNE_STANDIN_DEVICES=0                   how many devices there are, 0 to 2
//   POOLTUNE_STANDIN_LOG=1                       print the reason for each error on stderr
#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace pooltune::standin {

// Calls since the last reset(), failed ones included.
struct Counters {
    int64_t allocations = 0;
    int64_t frees = 0;
    int64_t copies = 0;  // and fills
    int64_t synchronisations = 0;
    int64_t module_loads = 0;
    int64_t launches = 0;      // calls of cuLaunchKernel, captured ones included
    int64_t kernels_run = 0;   // kernels interpreted, those of graphs included
    int64_t instructions = 0;  // summed over threads
};

struct LaunchInfo {
    std::string kernel;
    void *context = nullptr;
    void *stream = nullptr;
    int device = 0;
    std::array<unsigned, 3> grid{};
    std::array<unsigned, 3> block{};
    unsigned shared_bytes = 0;
};

// Every member may be called from any thread.
class Control {
public:
    virtual Counters counters() = 0;
    // The last launch that was accepted.
    virtual LaunchInfo last_launch() = 0;
    // Why the last failing call failed, in words: for a fault, the kernel, thread, instruction and address.
    virtual std::string last_error() = 0;

    // Lets `skip` calls of a driver function through, and makes the next return `error`. Name the function without
    // a suffix such as _v2. Errors that are sticky on a GPU (700, 710, 714 to 719) also ruin the current context.
    virtual void fail(const char *function, int error, int skip = 0) = 0;
    // With false, launches are checked and counted but never run: for timing the host's share of a call.
    virtual void run_kernels(bool run) = 0;
    // Zeroes the counters, forgets pending failures and the last error, and runs kernels again.
    virtual void reset() = 0;

protected:
    ~Control() = default;
};

// Opens the stand-in for good. Call it before anything else opens libcuda.so.1, which then gets this library too.
// The CMake target pooltune_cuda_standin_control defines POOLTUNE_CUDA_STANDIN as its path.
inline Control &control(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    void *entry = library ? dlsym(library, "pooltune_cuda_standin_control") : nullptr;
    if (!entry) throw std::runtime_error(std::string("cannot open the CUDA stand-in: ") + dlerror());
    return *reinterpret_cast<Control *(*)()>(entry)();
}

}  // namespace pooltune::standin
