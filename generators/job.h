// What the compile tool is asked to do: `pooltune-compile JSON`. It exits with 0, or says why not on standard error.
// This header needs no Halide, so the command can include it.
#pragma once

#include "generators/emit.h"
#include "problem/json.h"
#include "schedules/knobs.h"

namespace pooltune::internal {

struct CompileJob {
    Request request;
    Pass pass = Pass::Forward;  // A kernel_pass().
    Target target = Target::X86_64;
    Settings settings;                 // Of any schedule but Algorithm::General, which has no code.
    std::string symbol;                // The pooltune_kernel_function to define.
    std::string output;                // Gets ".o" appended.
    std::vector<std::string> emit;     // Also write these emit_kinds, but for those that the target lacks.
    Target cpu = all_targets.front();  // For a GPU kernel, the baseline of the program that will link it.
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileJob, request, pass, target, settings, symbol, output, emit, cpu)

}  // namespace pooltune::internal
