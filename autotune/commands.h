// The subcommands. Each returns the exit status, or throws.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace pooltune::internal {

// Each subcommand reads those that it offers. main.cpp describes them.
struct CommandOptions {
    std::string input, output;
    std::string name = "kernels", cc;
    std::vector<std::string> emit;
    std::string only = "*";
    std::optional<int> threads;
    std::optional<double> budget, timeout;
    std::string kernels;
    bool knobs = false, json = false;
};

int tune_command(const CommandOptions &options);
int build_command(const CommandOptions &options);
int check_command(const CommandOptions &options);
int bench_command(const CommandOptions &options);

}  // namespace pooltune::internal
