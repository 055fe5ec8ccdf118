// The C compiler and the objcopy that link kernels for one architecture.
#pragma once

#include <string>
#include <vector>

#include "problem/architecture.h"

namespace pooltune::internal {

struct Toolchain {
    Architecture architecture;
    std::vector<std::string> compiler;  // With any arguments.
    std::string objcopy;
};

// Holds what the user said about compilers, and picks one for each job.
class Toolchains {
public:
    // An empty `compiler` means $CC, which may have arguments, or else that the user has no preference.
    explicit Toolchains(const std::string &compiler);

    // That of the user's compiler, or else this machine's.
    Architecture preferred() const { return preferred_; }
    // What `host` means in a config: this CPU, unless the user's compiler is for another architecture.
    Target host() const;

    // The user's compiler if it suits, or else the usual name: cc, or for example aarch64-linux-gnu-gcc.
    Toolchain of(Architecture architecture) const;
    // For one file with kernels for `targets`, or for as many of them as it can take. Throws BadInput if the user's
    // compiler suits none of the CPUs.
    Toolchain for_targets(const std::vector<Target> &targets) const;

private:
    std::vector<std::string> stated_;
    Architecture preferred_ = own_architecture;
};

}  // namespace pooltune::internal
