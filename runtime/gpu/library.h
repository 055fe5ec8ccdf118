// A GPU driver's library. It is opened only when a plan needs it, so one binary also serves machines without it.
#pragma once

#include <dlfcn.h>

#include "runtime/failure.h"

namespace pooltune::internal {

// It stays open for good: drivers start threads and cannot be unloaded.
class DriverLibrary {
public:
    // `needed` names what the user has to install.
    DriverLibrary(const char *file, const char *needed)
        : needed_(needed), handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
        if (handle_ == nullptr) fail();
    }

    template <class Function>
    void bind(Function *&function, const char *name) const {
        function = reinterpret_cast<Function *>(dlsym(handle_, name));
        if (function == nullptr) fail();
    }

private:
    [[noreturn]] void fail() const {
        throw Failure(POOLTUNE_NO_DEVICE, "this device needs ", needed_, ": ", dlerror());
    }

    const char *needed_;
    void *handle_;
};

}  // namespace pooltune::internal
