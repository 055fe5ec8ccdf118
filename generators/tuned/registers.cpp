#include "generators/tuned/registers.h"

#include "generators/tuned/kernel_io.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

// The same small integer, in a form that LLVM folds but Halide cannot see through.
Expr opaque(const Expr &index) {
    return Halide::cast<int>(Halide::cast<float>(index) + 0.5f);
}

// Halide splits a vector into interleaved halves, thirds or quarters wherever it sees its ramp divided by 2 to 4.
Expr dividend(const Expr &index, int64_t divisor) {
    return divisor >= 2 && divisor <= 4 ? opaque(index) : index;
}

Halide::Tuple as_tuple(const Halide::FuncRef &values) {
    return values.size() == 1 ? Halide::Tuple(Expr(values)) : Halide::Tuple(values);
}

}  // namespace

Expr VectorRun::first_of(const Expr &vector) const {
    return length % lanes == 0 ? vector * lanes : min(vector * lanes, constant(std::max<int64_t>(length - lanes, 0)));
}

Expr lane_quotient(const Expr &index, int64_t divisor) {
    return divisor == 1 ? index : dividend(index, divisor) / constant(divisor);
}

Expr lane_remainder(const Expr &index, int64_t divisor) {
    return divisor == 1 ? Expr(0) : dividend(index, divisor) % constant(divisor);
}

Registers hold_in_registers(const Halide::Func &values, const VectorRun &run, const Touch &touch) {
    const Halide::Var lane("lane"), vector("vector");
    const std::vector<Halide::Var> args = values.args();
    const auto with_rest = [&](std::vector<Expr> first) {
        first.insert(first.end(), args.begin() + 1, args.end());
        return first;
    };
    Registers held{Halide::Func(values.name() + "_registers"), Halide::Func(values.name() + "_held")};
    const Halide::FuncRef value = values(with_rest({run.first_of(vector) + lane}));
    held.storage(with_rest({lane, vector})) = touch ? touch(value, vector) : as_tuple(value);
    held.storage.store_in(Halide::MemoryType::Register).bound(lane, 0, run.lanes).bound(vector, 0, run.vectors());
    held.storage.vectorize(lane).unroll(vector);

    // If Halide saw a ramp here, it would load across two vectors, and LLVM would then leave them in memory.
    const int slots = run.vectors() * run.lanes;
    const int shift = run.vectors() == 1 ? 0 : slots - static_cast<int>(run.length);
    Expr slot = opaque(args[0]);
    if (shift > 0) slot += select(slot >= slots - run.lanes, shift, 0);
    slot = clamp(slot, 0, slots - 1);
    held.values(args) = held.storage(with_rest({slot % run.lanes, slot / run.lanes}));
    return held;
}

}  // namespace pooltune::internal
