// Links stored objects with their descriptors, through the user's C compiler. Failures throw ChildFailed.
#pragma once

#include "autotune/kernel_task.h"
#include "autotune/output_folder.h"
#include "autotune/toolchain.h"

namespace pooltune::internal {

// Tools run in the scratch folder and see only relative paths, so the bytes do not depend on where the folder is.
class Linker {
public:
    Linker(const OutputFolder &folder, Toolchain tools) : folder_(folder), tools_(std::move(tools)) {}

    Architecture architecture() const { return tools_.architecture; }

    // Links no kernels at all, so that tools that do not work are found before any long job. Unlike the rest, it
    // throws std::runtime_error, with advice.
    void check(bool with_object) const;

    // A shared library that exports only POOLTUNE_KERNELS_ENTRY, as the scratch file `file`.
    fs::path library(const std::vector<ChosenKernel> &kernels, const std::string &file) const;
    // One position-independent object whose only global symbol is `function`, as a scratch file.
    fs::path object(const std::vector<ChosenKernel> &kernels, const std::string &function) const;

private:
    void link(const std::vector<ChosenKernel> &kernels, const std::string &function,
              const std::vector<std::string> &options) const;

    const OutputFolder &folder_;
    Toolchain tools_;
};

}  // namespace pooltune::internal
