#include "autotune/linker.h"

#include "autotune/descriptors.h"
#include "autotune/object_store.h"
#include "problem/kernel_abi.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

constexpr double link_timeout = 300;

}  // namespace

void Linker::check(bool with_object) const {
    try {
        library({}, "trial.so");
        if (with_object) object({}, "trial");
    } catch (const ChildFailed &failure) {
        throw std::runtime_error(
            concat("linking ", architecture() == own_architecture ? "" : concat("for ", architecture().name(), " "),
                   "needs a C compiler (--cc or $CC)", with_object ? " and objcopy ($OBJCOPY)" : "", ", but ",
                   failure.what()));
    }
}

void Linker::link(const std::vector<ChosenKernel> &kernels, const std::string &function,
                  const std::vector<std::string> &options) const {
    const fs::path objects = folder_.objects().lexically_relative(folder_.scratch());
    std::string inputs;
    for (const ChosenKernel &kernel : kernels) {
        if (!kernel_symbol(kernel).empty()) inputs += (objects / object_name(kernel, architecture())).string() + "\n";
    }
    write_file(folder_.scratch() / "inputs.txt", inputs);
    write_file(folder_.scratch() / "descriptors.c", descriptor_source(kernels, function));

    // The language is stated because a project with no C passes its C++ compiler.
    std::vector<std::string> arguments = tools_.compiler;
    arguments.insert(arguments.end(),
                     {"-fPIC", "-x", "c", "descriptors.c", "-x", "none", "@inputs.txt", "-Wl,-z,noexecstack"});
    arguments.insert(arguments.end(), options.begin(), options.end());
    run_child({arguments, folder_.scratch()}, link_timeout);
}

fs::path Linker::library(const std::vector<ChosenKernel> &kernels, const std::string &file) const {
    write_file(folder_.scratch() / "exports.map", "{ global: " POOLTUNE_KERNELS_ENTRY "; local: *; };\n");
    link(kernels, POOLTUNE_KERNELS_ENTRY,
         {"-shared", "-Wl,--version-script=exports.map,-z,defs,--gc-sections,--as-needed", "-o", file});
    return folder_.scratch() / file;
}

fs::path Linker::object(const std::vector<ChosenKernel> &kernels, const std::string &function) const {
    link(kernels, function, {"-r", "-nostdlib", "-o", "joined.o"});
    // Section groups go too: a program's link would merge those of two such objects, leaving local symbols dangling.
    run_child({{tools_.objcopy, "--keep-global-symbol=" + function, "--remove-section=.group", "joined.o", "kernels.o"},
               folder_.scratch()},
              link_timeout);
    return folder_.scratch() / "kernels.o";
}

}  // namespace pooltune::internal
