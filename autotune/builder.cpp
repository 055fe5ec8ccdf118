#include "autotune/builder.h"

#include "autotune/descriptors.h"
#include "autotune/progress.h"
#include "autotune/table.h"
#include "generators/emit.h"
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

std::vector<ChosenKernel> suited_to(Architecture architecture, std::vector<ChosenKernel> kernels) {
    const size_t others = std::erase_if(
        kernels, [&](const ChosenKernel &kernel) { return !architecture.takes(kernel.task.spec.target); });
    if (others > 0) {
        warn(concat("these files are for ", architecture.name(), ", so they leave out ", format_count(others, "kernel"),
                    ". For those, build into another folder with the other architecture's --cc"));
    }
    return kernels;
}

void replace_general(ChosenKernel &kernel) {
    if (kernel.schedule.algorithm != Algorithm::General) return;
    kernel.schedule = Space(kernel.task.spec).default_schedule();
    if (kernel.schedule.algorithm == Algorithm::General) {
        throw BadInput(concat(kernel.task.label(), " has only a general kernel, but this build is --without-general"));
    }
    warn(concat(kernel.task.label(), " would run the general kernel, so it gets a default schedule instead, untimed"));
}

}  // namespace

Builder::Builder(const CommandOptions &options)
    : options_(options),
      folder_(options.output),
      toolchains_(options.cc),
      objects_(folder_, options.timeout.value_or(default_compile_timeout)),
      linker_(folder_, toolchains_.of(own_architecture)) {
    for (const std::string &file : {std::string("kernels.so"), options.name + ".o", options.name + ".h"}) {
        folder_.protect(options.input, file);
    }
    const fs::path header = folder_.root() / (options.name + ".h");
    if (fs::exists(header) && !read_file(header).starts_with(header_mark)) {
        throw BadInput(printable(header.string()) + " was not written by pooltune: choose another --name or folder");
    }
}

void Builder::check_toolchain() const {
    linker_.check(toolchains_.preferred() == own_architecture);
}

void Builder::compile(const std::vector<ChosenKernel> &kernels, Architecture architecture) const {
    const ObjectStore objects(folder_, options_.timeout.value_or(default_compile_timeout), architecture);
    std::vector<ChosenKernel> wanted = options_.emit.empty() ? objects.missing(kernels) : kernels;
    std::erase_if(wanted, [](const ChosenKernel &kernel) { return kernel_symbol(kernel).empty(); });
    for (const std::string &kind : options_.emit) {
        const auto has_it = [&](const ChosenKernel &kernel) {
            return !emitted_extension(kind, kernel.task.spec.target).empty();
        };
        if (std::ranges::none_of(wanted, has_it)) warn(concat("no kernel has ", kind, " to emit"));
    }
    Progress progress("compiling", wanted.size());
    objects.compile(wanted, options_.emit, [&](const ChosenKernel &kernel, const ChildFailed *failure) {
        const std::string what = concat(kernel.task.label(), ": ", to_string(kernel.schedule));
        if (failure != nullptr) throw std::runtime_error(concat("cannot compile ", what, ": ", failure->what()));
        progress.advance(what);
    });
}

size_t Builder::build(const std::vector<ChosenKernel> &kernels) const {
    std::vector<Target> targets(kernels.size());
    std::ranges::transform(kernels, targets.begin(), [](auto &kernel) { return kernel.task.spec.target; });
    const Linker linker(folder_, toolchains_.for_targets(targets));
    linker.check(true);
    const std::vector<ChosenKernel> suited = suited_to(linker.architecture(), kernels);
    std::vector<ChosenKernel> built = distinct(suited);
    if (options_.without_general) std::ranges::for_each(built, replace_general);
    compile(built, linker.architecture());
    const std::string library = read_file(linker.library(built, "kernels.so"));
    const std::string object = read_file(linker.object(built, options_.name));
    replace_file(folder_.root() / "kernels.so", library);
    replace_file(folder_.root() / (options_.name + ".o"), object);
    replace_file(folder_.root() / (options_.name + ".h"), header_source(options_.name));
    return suited.size();
}

std::string Builder::file_names() const {
    return concat("kernels.so, ", options_.name, ".o and ", options_.name, ".h");
}

}  // namespace pooltune::internal
