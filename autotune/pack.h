// A pack: a folder of compiled candidates, with the programs that measure them. docs/results.md lists its files.
#pragma once

#include "autotune/files.h"
#include "autotune/kernel_task.h"

namespace pooltune::internal {

constexpr int pack_format = 1;
constexpr const char *manifest_name = "pack.json";
constexpr const char *shard_name = "shard.json";  // The same, with no candidates, in a shard's folder.
constexpr const char *candidates_name = "candidates";

struct Pack {
    Config config;                  // Its settings. It has no targets or workloads of note: `tasks` takes their place.
    std::string generator, halide;  // The versions that built the candidates.
    std::vector<KernelTask> tasks;
    // Each is empty, or has an entry for each task.
    std::vector<std::vector<Settings>> candidates{};
    std::vector<Settings> old_winners{};  // Empty for a task that has none.

    // Whether this pooltune would build the same candidates.
    bool is_current() const;
    std::optional<Schedule> old_winner(size_t task) const;
};

// With this pooltune's versions, and no candidates yet.
Pack current_pack(const Config &config, const std::vector<KernelTask> &tasks);

std::string manifest_text(const Pack &pack);
// Both throw BadInput.
Pack read_manifest(const fs::path &path);
Pack read_pack(const fs::path &folder);

// Within the pack's folder, for a kernel that has code.
fs::path candidate_file(const ChosenKernel &kernel);

}  // namespace pooltune::internal
