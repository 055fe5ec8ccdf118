// Links stored objects with their descriptors, through the user's C compiler. Failures throw ChildFailed.
#pragma once

#include "autotune/kernel_task.h"
#include "autotune/output_folder.h"

namespace pooltune::internal {

// Tools run in the scratch folder and see only relative paths, so the bytes do not depend on where the folder is.
class Linker {
public:
    // An empty `compiler` means $CC, which may have arguments, or else cc.
    Linker(const OutputFolder &folder, const std::string &compiler);

    // A shared library that exports only POOLTUNE_KERNELS_ENTRY, as the scratch file `file`.
    fs::path library(const std::vector<ChosenKernel> &kernels, const std::string &file) const;
    // One position-independent object whose only global symbol is `function`, as a scratch file.
    fs::path object(const std::vector<ChosenKernel> &kernels, const std::string &function) const;

private:
    void link(const std::vector<ChosenKernel> &kernels, const std::string &function,
              const std::vector<std::string> &options) const;

    const OutputFolder &folder_;
    std::vector<std::string> compiler_;
};

}  // namespace pooltune::internal
