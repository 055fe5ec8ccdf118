#include "generators/tuned/registers.h"

#include "generators/tuned/kernel_io.h"
#include "generators/tuned/promote.h"
#include "generators/weave.h"
#include "generators/x86.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

// Halide splits a vector into interleaved halves, thirds or quarters wherever it sees its ramp divided by 2 to 4.
Expr dividend(const Expr &index, int64_t divisor) {
    return divisor >= 2 && divisor <= 4 ? opaque(index) : index;
}

}  // namespace

Expr VectorRun::first_of(const Expr &vector) const {
    return length % lanes == 0 ? vector * lanes : min(vector * lanes, constant(std::max<int64_t>(length - lanes, 0)));
}

Expr VectorRun::value_in(const Expr &lane) const {
    return weave == 1 ? lane : woven_value(opaque(lane), weave);
}

Expr VectorRun::lane_of(const Expr &value) const {
    if (weave == 1) return value;
    const Expr hidden = opaque(value);
    const int together = 4 / weave;
    return clamp(hidden / together % 2 * 4 + hidden / (2 * together) * together + hidden % together, 0, lanes - 1);
}

// If Halide saw a ramp here, it would load across two vectors, and LLVM would then leave them in memory.
std::array<Expr, 2> VectorRun::slot_of(const Expr &place) const {
    const int slots = vectors() * lanes;
    const int shift = vectors() == 1 ? 0 : slots - static_cast<int>(length);
    Expr slot = opaque(place);
    if (shift > 0) slot += select(slot >= slots - lanes, shift, 0);
    slot = clamp(slot, 0, slots - 1);
    return {lane_of(slot % lanes), slot / lanes};
}

Expr lane_quotient(const Expr &index, int64_t divisor) {
    return divisor == 1 ? index : dividend(index, divisor) / constant(divisor);
}

Expr lane_remainder(const Expr &index, int64_t divisor) {
    return divisor == 1 ? Expr(0) : dividend(index, divisor) % constant(divisor);
}

Registers hold_in_registers(const Halide::Func &values, const VectorRun &run) {
    const Halide::Var lane("lane"), vector("vector");
    const std::vector<Halide::Var> args = values.args();
    const auto with_rest = [&](std::vector<Expr> first) {
        first.insert(first.end(), args.begin() + 1, args.end());
        return first;
    };
    Registers held{Halide::Func(held_name(values.name())), Halide::Func(values.name() + "_again")};
    held.storage(with_rest({lane, vector})) = values(with_rest({run.first_of(vector) + lane}));
    held.storage.store_in(Halide::MemoryType::Register).bound(lane, 0, run.lanes).bound(vector, 0, run.vectors());
    held.storage.vectorize(lane).unroll(vector);
    const auto [in_lane, in_vector] = run.slot_of(args[0]);
    held.values(args) = held.storage(with_rest({in_lane, in_vector}));
    return held;
}

}  // namespace pooltune::internal
