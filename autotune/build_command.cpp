// pooltune build: kernels from stored winners, or from a config's default schedules, with no timing.
#include <fmt/core.h>

#include "autotune/builder.h"
#include "autotune/table.h"
#include "autotune/tuned_file.h"
#include "autotune/yaml_file.h"

namespace pooltune::internal {
namespace {

std::vector<ChosenKernel> default_kernels(const Config &config) {
    std::vector<ChosenKernel> kernels;
    for (const KernelTask &task : kernel_tasks(config)) kernels.push_back({task, task.space().default_schedule()});
    return kernels;
}

}  // namespace

int build_command(const CommandOptions &options) {
    const Yaml root = load_yaml(options.input);
    const bool tuned = is_tuned_file(root);
    const std::vector<ChosenKernel> kernels =
        tuned ? read_tuned(root) : default_kernels(read_config(root, Toolchains(options.cc).host()));
    const Builder builder(options);
    if (!tuned && !read_old_winners(builder.folder().root() / tuned_name).empty()) {
        throw BadInput(fmt::format(
            "{} holds tuned kernels, which default schedules would replace: build its {}, or choose another folder",
            printable(options.output), tuned_name));
    }
    const size_t built = builder.build(kernels);
    builder.objects().keep_only(kernels);
    fmt::print("Built {} with {} schedules. Wrote {} in {}\n", format_count(built, "kernel"),
               tuned ? "stored" : "default", builder.file_names(), printable(options.output));
    return 0;
}

}  // namespace pooltune::internal
