// The command lines of pooltune and of a pack's `measure`. docs/command.md is their manual.
#pragma once

#include "autotune/commands.h"

namespace pooltune::internal {

// If `status` is set, help or a mistake has been printed and there is nothing to run.
struct CommandLine {
    std::optional<int> status;
    std::string subcommand;
    CommandOptions options;
};

// Both throw BadInput.
CommandLine parse_pooltune_line(int argc, char **argv);
CommandLine parse_measure_line(int argc, char **argv);

// Turns what `run` throws into a message and an exit status.
int guarded_main(int (*run)(int, char **), int argc, char **argv);

}  // namespace pooltune::internal
