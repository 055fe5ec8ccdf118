#include "autotune/builder.h"

#include "autotune/descriptors.h"
#include "autotune/progress.h"
#include "generators/job.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

// The runtime cannot tell kernels of one identity apart, so only the first is built.
std::vector<ChosenKernel> distinct(const std::vector<ChosenKernel> &kernels) {
    std::vector<ChosenKernel> kept;
    std::map<std::string, size_t> indices;
    for (const ChosenKernel &kernel : sorted(kernels)) {
        const auto [first, fresh] = indices.emplace(kernel.task.identity(), kept.size());
        if (fresh) kept.push_back(kernel);
        const ChosenKernel &used = kept[first->second];
        if (used.schedule != kernel.schedule) {
            warn(concat(kernel.task.label(), " is the same problem as ", used.task.label(),
                        ", so it runs that kernel instead of its own schedule"));
        }
    }
    return kept;
}

}  // namespace

Builder::Builder(const CommandOptions &options)
    : options_(options),
      folder_(options.output),
      objects_(folder_, options.timeout.value_or(default_compile_timeout)),
      linker_(folder_, options.cc) {
    for (const std::string &file : {std::string("kernels.so"), options.name + ".o", options.name + ".h"}) {
        folder_.protect(options.input, file);
    }
    const fs::path header = folder_.root() / (options.name + ".h");
    if (fs::exists(header) && !read_file(header).starts_with(header_mark)) {
        throw BadInput(printable(header.string()) + " was not written by pooltune: choose another --name or folder");
    }
}

void Builder::check_toolchain() const {
    try {
        linker_.library({}, "kernels.so");
        linker_.object({}, options_.name);
    } catch (const ChildFailed &failure) {
        throw std::runtime_error(
            concat("linking needs a C compiler (--cc or $CC) and objcopy ($OBJCOPY), but ", failure.what()));
    }
}

void Builder::compile(const std::vector<ChosenKernel> &kernels) const {
    std::vector<ChosenKernel> wanted = options_.emit.empty() ? objects_.missing(kernels) : kernels;
    std::erase_if(wanted, [](const ChosenKernel &kernel) { return kernel_symbol(kernel).empty(); });
    for (const std::string &kind : options_.emit) {
        const auto has_it = [&](const ChosenKernel &kernel) {
            return !emitted_extension(kind, kernel.task.spec.target).empty();
        };
        if (std::ranges::none_of(wanted, has_it)) warn(concat("no kernel has ", kind, " to emit"));
    }
    Progress progress("compiling", wanted.size());
    objects_.compile(wanted, options_.emit, [&](const ChosenKernel &kernel, const ChildFailed *failure) {
        const std::string what = concat(kernel.task.label(), ": ", to_string(kernel.schedule));
        if (failure != nullptr) throw std::runtime_error(concat("cannot compile ", what, ": ", failure->what()));
        progress.advance(what);
    });
}

void Builder::build(const std::vector<ChosenKernel> &kernels) const {
    const std::vector<ChosenKernel> built = distinct(kernels);
    compile(built);
    const std::string library = read_file(linker_.library(built, "kernels.so"));
    const std::string object = read_file(linker_.object(built, options_.name));
    replace_file(folder_.root() / "kernels.so", library);
    replace_file(folder_.root() / (options_.name + ".o"), object);
    replace_file(folder_.root() / (options_.name + ".h"), header_source(options_.name));
}

std::string Builder::file_names() const {
    return concat("kernels.so, ", options_.name, ".o and ", options_.name, ".h");
}

}  // namespace pooltune::internal
