// The readable forms of a kernel that `--emit` asks for. This header needs no Halide, so the command can include it.
#pragma once

#include <array>
#include <string_view>

#include "problem/target.h"

namespace pooltune::internal {

struct EmitKind {
    std::string_view name, extension;
    bool (*exists_for)(Target);
};

inline constexpr std::array<EmitKind, 4> emit_kinds{{
    {"stmt", ".stmt", [](Target) { return true; }},
    {"asm", ".s", [](Target target) { return !is_gpu(target); }},
    {"ptx", ".ptx", [](Target target) { return target == Target::Cuda; }},
    {"opencl", ".cl", [](Target target) { return target == Target::OpenCl; }},
}};

// How the file of one kind ends, or nothing if `target` has no such file.
constexpr std::string_view emitted_extension(std::string_view kind, Target target) {
    for (const EmitKind &known : emit_kinds) {
        if (known.name == kind && known.exists_for(target)) return known.extension;
    }
    return "";
}

}  // namespace pooltune::internal
