// Works out index vectors that are constant, but that Halide's simplifier cannot or must not see through.
#pragma once

#include <Halide.h>

#include <functional>
#include <optional>

namespace pooltune::internal {

// A variable's value, or an undefined Expr.
using Definitions = std::function<Halide::Expr(const std::string &name)>;

// One number for each lane, or nothing if `e` is not constant.
std::optional<std::vector<int>> constant_lanes(const Halide::Expr &e, const Definitions &definitions);

}  // namespace pooltune::internal
