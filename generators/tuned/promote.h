// The last step of lowering. Halide gives a held Func an array, and reads it lane by lane. LLVM can undo that, but it
// is slow to, it finds poor shuffles where three vectors meet, and it keeps each stage's values alive all at once.
#pragma once

#include <Halide.h>

#include <string_view>

namespace pooltune::internal {

// Starts the name of a Func that is vectorised and unrolled, and is read only at constant indices.
constexpr std::string_view held_prefix = "held_";

inline std::string held_name(const std::string &what) {
    return std::string(held_prefix) + what.substr(0, what.find('$'));  // Halide numbers repeated names itself.
}

// Makes each held vector a value that is computed just before its first use, and each read a shuffle of those.
Halide::Internal::Stmt promote_held(const Halide::Internal::Stmt &body);

}  // namespace pooltune::internal
