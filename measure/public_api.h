// Reaches kernels the way a user's program does, starting from the tools' own types.
#pragma once

#include <span>

#include "pooltune/pooltune.hpp"
#include "problem/problem.h"
#include "problem/target.h"

namespace pooltune::internal {

// One call's tensors. Forward reads x and writes y; backward reads dy and writes dx.
struct Operands {
    std::span<std::byte> source, result;
    std::span<std::byte> saved;     // Empty unless the pass uses positions or indices.
    std::span<std::byte> x{}, y{};  // Empty unless reads_xy().
};

struct OperandBytes {
    size_t source = 0, result = 0, saved = 0, x = 0, y = 0;

    size_t total() const { return source + result + saved + x + y; }
};

constexpr bool writes_saved(Op op, Pass pass) {
    return op == Op::Max && pass == Pass::ForwardTraining;
}

OperandBytes operand_bytes(const Problem &problem, Pass pass);

pooltune::Problem public_problem(const Request &request);
pooltune::Pass public_pass(Pass pass);

// A GPU's target sets no limit on the CPU's.
pooltune::Context make_context(int threads, Target target);
// A plan for `pass` alone, on the device that runs `target`.
pooltune::Plan plan_pass(const pooltune::Context &context, const Request &request, Pass pass,
                         bool require_tuned = false, Target target = Target::X86_64);
void run_pass(const pooltune::Plan &plan, Pass pass, const Operands &operands, void *stream = nullptr);

}  // namespace pooltune::internal
