// The boundary of the driver API.
#pragma once

#include <new>

#include "runtime/gpu/cuda_driver.h"
#include "tests/cuda_standin/driver/state.h"

namespace pooltune::standin {

namespace cuda = internal::cuda;

#define POOLTUNE_CUDA_API extern "C" [[gnu::visibility("default")]] int

// The runtime's declarations, against which the compiler checks the definitions.
namespace declared {
using namespace cuda;
using cuda::Context, cuda::Event, cuda::Function, cuda::Graph, cuda::Module, cuda::Stream;
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define POOLTUNE_DECLARE(name, parameters) POOLTUNE_CUDA_API name parameters;
POOLTUNE_CUDA_FUNCTIONS(POOLTUNE_DECLARE)
#undef POOLTUNE_DECLARE
}  // namespace declared

// In control.cpp.
void read_environment();
void inject_failure(std::string_view function);
int report(const char *function, const Error &error);

// Runs the body of an API function under the lock, and turns what it throws into a result.
template <class Body>
int call(const char *function, int64_t Counters::*counter, Body body) {
    State &all = state();
    const std::lock_guard lock(all.mutex);
    try {
        if (counter) ++(all.counters.*counter);
        require(all.devices > 0, Code::not_initialized, "cuInit has not succeeded");
        inject_failure(function);
        body();
        return Code::success;
    } catch (const Error &error) {
        return report(function, error);
    } catch (const std::bad_alloc &) {
        return report(function, {Code::out_of_memory, "the host is out of memory"});
    }
}

template <class Body>
int call(const char *function, Body body) {
    return call(function, nullptr, body);
}

template <class T>
T &out(T *pointer) {
    require(pointer != nullptr, Code::invalid_value, "a pointer for a result is null");
    return *pointer;
}

}  // namespace pooltune::standin
