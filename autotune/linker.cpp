#include "autotune/linker.h"

#include <cstdlib>
#include <sstream>

#include "autotune/descriptors.h"
#include "autotune/object_store.h"
#include "problem/kernel_abi.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

constexpr double link_timeout = 300;

// A relative path has to survive the change to the scratch folder.
std::string anchored(const std::string &program) {
    return program.find('/') == std::string::npos ? program : fs::absolute(program).string();
}

std::string objcopy() {
    const char *stated = std::getenv("OBJCOPY");
    return anchored(stated != nullptr && *stated != '\0' ? stated : "objcopy");
}

}  // namespace

Linker::Linker(const OutputFolder &folder, const std::string &compiler) : folder_(folder) {
    if (!compiler.empty()) {
        compiler_ = {compiler};
    } else if (const char *stated = std::getenv("CC")) {
        std::istringstream words(stated);
        for (std::string word; words >> word;) compiler_.push_back(word);
    }
    if (compiler_.empty()) compiler_ = {"cc"};
    compiler_[0] = anchored(compiler_[0]);
}

void Linker::link(const std::vector<ChosenKernel> &kernels, const std::string &function,
                  const std::vector<std::string> &options) const {
    const fs::path objects = folder_.objects().lexically_relative(folder_.scratch());
    std::string inputs;
    for (const ChosenKernel &kernel : kernels) {
        if (const std::string symbol = kernel_symbol(kernel); !symbol.empty()) {
            inputs += (objects / symbol).string() + ".o\n";
        }
    }
    write_file(folder_.scratch() / "inputs.txt", inputs);
    write_file(folder_.scratch() / "descriptors.c", descriptor_source(kernels, function));

    // The language is stated because a project with no C passes its C++ compiler.
    std::vector<std::string> arguments = compiler_;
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
    run_child({{objcopy(), "--keep-global-symbol=" + function, "--remove-section=.group", "joined.o", "kernels.o"},
               folder_.scratch()},
              link_timeout);
    return folder_.scratch() / "kernels.o";
}

}  // namespace pooltune::internal
