// From chosen schedules to the files that programs use: kernels.so, NAME.o and NAME.h.
#pragma once

#include "autotune/commands.h"
#include "autotune/linker.h"
#include "autotune/object_store.h"

namespace pooltune::internal {

class Builder {
public:
    // Takes the output folder. Throws BadInput if building would overwrite a file of the user's.
    explicit Builder(const CommandOptions &options);

    // Checks the linker() that candidates need, so that a compiler that does not work is found before any long job.
    void check_toolchain() const;
    // The files are for one architecture, and it returns how many of the kernels suit that. Each file is replaced only
    // when all three have been made.
    size_t build(const std::vector<ChosenKernel> &kernels) const;
    // The three files' names, for a sentence.
    std::string file_names() const;

    const OutputFolder &folder() const { return folder_; }
    // These two are for kernels that run on this machine.
    const ObjectStore &objects() const { return objects_; }
    const Linker &linker() const { return linker_; }

private:
    void compile(const std::vector<ChosenKernel> &kernels, Architecture architecture) const;

    const CommandOptions &options_;
    OutputFolder folder_;
    Toolchains toolchains_;
    ObjectStore objects_;
    Linker linker_;
};

}  // namespace pooltune::internal
