// pooltune import: runs python/importer/import_onnx.py, since only ONNX's Python package infers current models' shapes.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "autotune/child.h"
#include "autotune/commands.h"
#include "autotune/message.h"
#include "autotune/output_folder.h"
#include "problem/text.h"

namespace pooltune::internal {

int import_command(const CommandOptions &options) {
    const char *chosen = std::getenv("POOLTUNE_PYTHON");
    const std::string python = chosen != nullptr && *chosen != '\0' ? chosen : "python3";
    std::vector<std::string> words{python,
                                   "-B",
                                   own_folder().parent_path() / "libexec/pooltune/onnx/import_onnx.py",
                                   fs::read_symlink("/proc/self/exe"),
                                   options.input,
                                   options.output};
    words.insert(words.end(), options.input_shapes.begin(), options.input_shapes.end());
    std::vector<char *> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string &word) { return word.data(); });

    // Not a Child: it prints for itself, and takes as long as its model needs.
    pid_t pid = -1;
    if (const int error = posix_spawnp(&pid, python.c_str(), nullptr, nullptr, arguments.data(), environ)) {
        throw BadInput(concat("reading ONNX needs Python, but ", printable(python),
                              " does not run: ", std::strerror(error), ". POOLTUNE_PYTHON names another"));
    }
    int status = 0;
    check_errno(waitpid(pid, &status, 0), "cannot wait for Python");
    if (WIFSIGNALED(status)) throw std::runtime_error(concat("Python died: ", strsignal(WTERMSIG(status))));
    return WEXITSTATUS(status);
}

int import_for_tuning(CommandOptions &options) {
    if (fs::path(options.input).extension() != ".onnx") {
        if (!options.input_shapes.empty()) throw BadInput("--input-shape is only for an .onnx file");
        return 0;
    }
    const OutputFolder folder(options.output);
    CommandOptions importing = options;
    options.input = importing.output = fs::path(options.output) / "imported.yaml";
    return import_command(importing);
}

}  // namespace pooltune::internal
