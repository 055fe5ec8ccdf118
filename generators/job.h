// What the compile tool is asked to do: `pooltune-compile JSON`. It exits with 0, or says why not on standard error.
// This header needs no Halide, so the command can include it.
#pragma once

#include "problem/json.h"
#include "schedules/knobs.h"

namespace pooltune::internal {

struct CompileJob {
    Request request;
    Pass pass = Pass::Forward;  // A kernel_pass().
    Target target = Target::X86_64;
    Settings settings;              // Of any schedule but Algorithm::General, which has no code.
    std::string symbol;             // The pooltune_kernel_function to define.
    std::string output;             // Gets ".o" appended.
    std::vector<std::string> emit;  // Also write output + ".stmt" for "stmt", and output + ".s" for "asm".
                                    // For a GPU, "ptx" writes output + ".ptx", and "opencl" output + ".cl". A kind
                                    // that the target lacks is skipped; see emitted_extension().
};

// What CompileJob::output gets appended for one kind of `emit`, or nothing if `target` has no such file.
constexpr std::string_view emitted_extension(std::string_view kind, Target target) {
    if (kind == "stmt") return ".stmt";
    if (kind == "asm") return is_gpu(target) ? "" : ".s";
    if (kind == "ptx") return target == Target::Cuda ? ".ptx" : "";
    return kind == "opencl" && target == Target::OpenCl ? ".cl" : "";
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileJob, request, pass, target, settings, symbol, output, emit)

}  // namespace pooltune::internal
