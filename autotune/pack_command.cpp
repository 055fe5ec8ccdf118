// pooltune pack: a folder that measures a config's candidates on another machine.
#include <fmt/core.h>

#include "autotune/packer.h"
#include "autotune/table.h"
#include "autotune/toolchain.h"

namespace pooltune::internal {

int pack_command(const CommandOptions &options) {
    const Config config = read_config(options.input, Toolchains(options.cc).host());
    Pack pack = current_pack(config, kernel_tasks(config));
    const size_t failed = write_pack(pack, OutputFolder(options.output), options);
    size_t built = 0;
    for (const std::vector<Settings> &candidates : pack.candidates) built += candidates.size();
    fmt::print("Packed {} for {} in {}. Copy that folder, run its `measure`, and give it to `pooltune merge`.\n",
               format_count(built, "candidate"), format_count(pack.tasks.size(), "kernel"), printable(options.output));
    std::fflush(stdout);
    if (failed > 0) throw std::runtime_error(concat("no candidate compiled for ", format_count(failed, "kernel")));
    return 0;
}

}  // namespace pooltune::internal
