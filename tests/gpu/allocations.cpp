#include "tests/gpu/allocations.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <cstdlib>
#include <new>
#include <string_view>

namespace {

thread_local int *counter = nullptr;

// The runtime is linked into this program. So it is the caller if only the C++ library's frames lie between.
bool program_called(const void *caller) {
    std::array<void *, 16> frames{};
    const int count = backtrace(frames.data(), frames.size());
    Dl_info program{}, frame{};
    dladdr(frames[0], &program);
    int i = 0;
    while (i < count && frames[i] != caller) i++;
    for (; i < count && dladdr(frames[i], &frame) != 0; i++) {
        if (std::string_view(frame.dli_fname).find("libstdc++") == std::string_view::npos) break;
    }
    return frame.dli_fbase == program.dli_fbase;
}

}  // namespace

// The array forms call these.
void *operator new(size_t bytes) {
    if (counter != nullptr && program_called(__builtin_return_address(0))) ++*counter;
    if (void *memory = std::malloc(bytes)) return memory;
    throw std::bad_alloc();
}
void operator delete(void *memory) noexcept {
    std::free(memory);
}
void operator delete(void *memory, size_t /*bytes*/) noexcept {
    std::free(memory);
}

int pooltune::internal::own_allocations(const std::function<void()> &work) {
    thread_local int count;
    count = 0;
    counter = &count;
    work();
    counter = nullptr;
    return count;
}
