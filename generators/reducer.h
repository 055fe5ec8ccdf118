// How taps join. Every form, tuned or general, pools through a reducer, so the rules for NaN and ties are here alone.
#pragma once

#include <Halide.h>

#include <vector>

#include "problem/request.h"

namespace pooltune::internal {

// What some of a window's taps have come to. See has_position().
struct Partial {
    Halide::Expr value, position;

    Partial(Halide::Expr value, Halide::Expr position = {}) : value(std::move(value)), position(std::move(position)) {}
    Partial(const Halide::FuncRef &stored)
        : value(stored.size() == 1 ? Halide::Expr(stored) : stored[0]),
          position(stored.size() == 1 ? Halide::Expr() : stored[1]) {}

    Halide::Tuple tuple() const { return position.defined() ? Halide::Tuple(value, position) : Halide::Tuple(value); }
    // The same taps, numbered from `offset` on.
    Partial moved(const Halide::Expr &offset) const {
        return {value, position.defined() ? position + Halide::cast(position.type(), offset) : position};
    }
};

// Each works on any type of value, but for KeyMax, which is Max on to_key() of f32 values: one integer instruction per
// tap, which repays the conversions in wide windows. GpuMax is Max with no use of Halide's float max. In f32 it calls
// gpu_max, which is one instruction on CUDA. The plain ones take no care of NaN, but on x86 they raise the
// invalid-operation flag if they compare one. For that, no tap may be a constant that LLVM can see: it turns a compare
// with -inf into a quiet one, or into nothing.
enum class Reducer { Max, Argmax, Sum, KeyMax, GpuMax, PlainMax, PlainArgmax };

constexpr bool has_position(Reducer reducer) {
    return reducer == Reducer::Argmax || reducer == Reducer::PlainArgmax;
}

// Gives the same bits as `reducer` wherever there is no NaN.
constexpr Reducer without_nan(Reducer reducer) {
    return reducer == Reducer::Max ? Reducer::PlainMax : reducer == Reducer::Argmax ? Reducer::PlainArgmax : reducer;
}

constexpr const char *gpu_max = "llvm.maximum.f32";

constexpr Reducer reducer_for(Op op, Pass pass) {
    if (op != Op::Max || is_backward(pass)) return Reducer::Sum;
    return pass == Pass::Forward ? Reducer::Max : Reducer::Argmax;
}

constexpr Reducer gpu_reducer_for(Op op, Pass pass) {
    return reducer_for(op, pass) == Reducer::Max ? Reducer::GpuMax : reducer_for(op, pass);
}

// Whether taking a tap twice is harmless, which lets spans overlap and edge cells stand in for padding.
constexpr bool is_idempotent(Reducer reducer) {
    return reducer != Reducer::Sum;
}

// Keys are integers in the order of their floats, with NaN of either sign on top.
Halide::Expr to_key(const Halide::Expr &value);
Halide::Expr from_key(const Halide::Expr &key);

// The value that changes no result.
Halide::Expr identity(Reducer reducer, Halide::Type type = Halide::Float(32));

// Joins one or more partials, given in window order. Max is cheaper per tap in one call than pair by pair.
Partial join(Reducer reducer, const std::vector<Partial> &taps);

// Whether a window's maximum `y` came from its cell `x`. Any NaN in a window makes its maximum one.
Halide::Expr is_winner(const Halide::Expr &x, const Halide::Expr &y);

// Joins two partials whose taps interleave, so that a tie must be settled by position.
Partial join_unordered(Reducer reducer, const Partial &a, const Partial &b);

}  // namespace pooltune::internal
