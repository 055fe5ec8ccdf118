// The subcommands. Each returns the exit status, or throws.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "autotune/quantities.h"

namespace pooltune::internal {

// Each subcommand reads those that it offers. command_line.cpp describes them.
struct CommandOptions {
    std::string input, output;
    std::vector<std::string> inputs, logs;
    std::string name = "kernels", cc;
    std::vector<std::string> emit, input_shapes;
    std::string only = "*";
    std::optional<int> threads;
    std::optional<double> budget, timeout, time_limit;
    std::optional<int> candidates;
    std::optional<int64_t> seed;
    std::optional<Shard> shard;
    std::string kernels, runner, tools;
    bool knobs = false, json = false, prune = false, exhaustive = false, relay = false, without_general = false;
};

int tune_command(const CommandOptions &options);
int build_command(const CommandOptions &options);
int check_command(const CommandOptions &options);
int import_command(const CommandOptions &options);
// If `input` is an ONNX model, imports it into the output folder, and makes that config the input.
int import_for_tuning(CommandOptions &options);
int bench_command(const CommandOptions &options);
int pack_command(const CommandOptions &options);
int merge_command(const CommandOptions &options);
int report_command(const CommandOptions &options);
// The program that `pack` writes into its folder, which is `input`.
int measure_command(const CommandOptions &options);

}  // namespace pooltune::internal
