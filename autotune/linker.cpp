#include "autotune/linker.h"

#include "autotune/descriptors.h"
#include "problem/kernel_abi.h"
#include "problem/text.h"
#include "runtime/thread_pool.h"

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

// `prefix` keeps apart the inputs of links that run side by side.
Invocation Linker::link(const std::vector<ChosenKernel> &kernels, const std::string &function,
                        const std::vector<std::string> &options, const std::string &prefix) const {
    const fs::path objects = folder_.objects().lexically_relative(folder_.scratch());
    std::string inputs;
    for (const ChosenKernel &kernel : kernels) {
        if (!kernel_symbol(kernel).empty()) inputs += (objects / object_name(kernel, architecture())).string() + "\n";
    }
    const std::string list = prefix + "inputs.txt";
    const std::string source = prefix + "descriptors.c";
    write_file(folder_.scratch() / list, inputs);
    write_file(folder_.scratch() / source, descriptor_source(kernels, function));

    // The language is stated because a project with no C passes its C++ compiler.
    std::vector<std::string> arguments = tools_.compiler;
    arguments.insert(arguments.end(), {"-fPIC", "-x", "c", source, "-x", "none", "@" + list, "-Wl,-z,noexecstack"});
    arguments.insert(arguments.end(), options.begin(), options.end());
    return {arguments, folder_.scratch()};
}

Invocation Linker::link_library(const std::vector<ChosenKernel> &kernels, const std::string &file,
                                const std::string &prefix) const {
    write_file(folder_.scratch() / "exports.map", "{ global: " POOLTUNE_KERNELS_ENTRY "; local: *; };\n");
    return link(kernels, POOLTUNE_KERNELS_ENTRY,
                {"-shared", "-Wl,--version-script=exports.map,-z,defs,--gc-sections,--as-needed", "-o", file}, prefix);
}

fs::path Linker::library(const std::vector<ChosenKernel> &kernels, const std::string &file) const {
    run_child(link_library(kernels, file), link_timeout);
    return folder_.scratch() / file;
}

fs::path Linker::library_of(const ChosenKernel &kernel) const {
    return folder_.scratch() / (kernel_symbol(kernel) + ".so");
}

void Linker::libraries(const std::vector<ChosenKernel> &kernels, const ObjectStore::Finished &finished) const {
    std::vector<Invocation> links;
    links.reserve(kernels.size());
    for (const ChosenKernel &kernel : kernels) {
        links.push_back(link_library({kernel}, library_of(kernel).filename(), concat(links.size())));
    }
    run_children(links, available_threads(), link_timeout, [&](size_t index, const ChildFailed *failure) {
        if (failure != nullptr) folder_.require_space();
        finished(kernels[index], failure);
    });
}

fs::path Linker::object(const std::vector<ChosenKernel> &kernels, const std::string &function) const {
    run_child(link(kernels, function, {"-r", "-nostdlib", "-o", "joined.o"}), link_timeout);
    // Section groups go too: a program's link would merge those of two such objects, leaving local symbols dangling.
    run_child({{tools_.objcopy, "--keep-global-symbol=" + function, "--remove-section=.group", "joined.o", "kernels.o"},
               folder_.scratch()},
              link_timeout);
    return folder_.scratch() / "kernels.o";
}

}  // namespace pooltune::internal
