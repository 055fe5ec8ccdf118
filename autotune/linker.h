// Links stored objects with their descriptors, through the user's C compiler. Failures throw ChildFailed.
#pragma once

#include "autotune/object_store.h"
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
    // One such library for each kernel, on all cores, as library_of() names it. `finished` gets the failures.
    void libraries(const std::vector<ChosenKernel> &kernels, const ObjectStore::Finished &finished) const;
    fs::path library_of(const ChosenKernel &kernel) const;
    // One position-independent object whose only global symbol is `function`, as a scratch file.
    fs::path object(const std::vector<ChosenKernel> &kernels, const std::string &function) const;

private:
    Invocation link(const std::vector<ChosenKernel> &kernels, const std::string &function,
                    const std::vector<std::string> &options, const std::string &prefix = "") const;
    Invocation link_library(const std::vector<ChosenKernel> &kernels, const std::string &file,
                            const std::string &prefix = "") const;

    const OutputFolder &folder_;
    Toolchain tools_;
};

}  // namespace pooltune::internal
