// Compiled kernels, kept in the output folder under names that follow from all that their code depends on.
#pragma once

#include "autotune/child.h"
#include "autotune/kernel_task.h"
#include "autotune/output_folder.h"
#include "problem/architecture.h"

namespace pooltune::internal {

constexpr double default_compile_timeout = 120;

// A file name for a kernel, less its extension.
std::string readable_stem(const KernelTask &task);
// The kernel's function, which also names its object. Empty for the general kernel, which has neither.
std::string kernel_symbol(const ChosenKernel &kernel);
// The file that holds a kernel's code for programs of one architecture.
std::string object_name(const ChosenKernel &kernel, Architecture architecture);

class ObjectStore {
public:
    // Gets each kernel that was compiled, and its failure or null.
    using Finished = std::function<void(const ChosenKernel &, const ChildFailed *)>;

    // GPU kernels are compiled for programs of `architecture`.
    ObjectStore(const OutputFolder &folder, double timeout, Architecture architecture = own_architecture)
        : folder_(folder), timeout_(timeout), architecture_(architecture) {}

    // The distinct kernels that have code but no object yet.
    std::vector<ChosenKernel> missing(const std::vector<ChosenKernel> &kernels) const;
    // Compiles on all cores. Each kernel must have code. For `emit`, whose values are those of --emit, readable files
    // go to the folder's emit/.
    void compile(const std::vector<ChosenKernel> &kernels, const std::vector<std::string> &emit,
                 const Finished &finished) const;
    // Deletes the objects of all other kernels.
    void keep_only(const std::vector<ChosenKernel> &kernels) const;

    const OutputFolder &folder() const { return folder_; }

private:
    const OutputFolder &folder_;
    double timeout_;
    Architecture architecture_;
};

}  // namespace pooltune::internal
