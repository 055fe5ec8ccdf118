#include "generators/gpu/global.h"

namespace pooltune::internal::gpu {

using Halide::Expr;
using Halide::Func;
using Halide::Var;

void broadcast(const GlobalPooling &p, const Expr &vectors) {
    const Var lane("lane"), step("step"), thread("thread"), block("block");
    const auto vector = [&](const Expr &s, const Expr &t, const Expr &b) { return (b * p.unroll + s) * p.threads + t; };
    Halide::RDom r({{0, p.width()}, {0, p.unroll}, {0, p.threads}, {0, (vectors - 1) / (p.threads * p.unroll) + 1}});
    const auto hold = [&](const char *name, const Expr &value) {
        Func held(name);
        held(lane, step, thread, block) = value;
        held.compute_at(p.result, r[2]).store_in(Halide::MemoryType::Register).bound(step, 0, p.unroll).unroll(step);
        return held;
    };
    const auto load = [&](const Halide::ImageParam &tensor, const Expr &number, int width) -> Expr {
        const Func loaded = hold("loaded", tensor(element(number, width, lane)));
        vectorize_lanes(loaded, lane, width);
        align(tensor, width);
        return loaded(lane % width, step, thread, block);
    };

    const Arithmetic &a = p.arithmetic;
    const Expr mine = min(vector(step, thread, block), vectors - 1);
    const Expr row = p.columns.quotient(mine);
    const Expr output = p.cells.quotient(row) * p.columns.value + p.columns.remainder(mine);
    Expr sent = a.load(load(p.source, output, p.channels));
    if (reads_xy(a.op, a.pass)) {
        sent = a.sent(a.load(load(p.x, mine, p.width())), a.load(load(p.y, output, p.channels)), sent);
    } else if (a.op == Op::Max) {
        const Expr cell = p.cells.remainder(row) * p.run + lane % p.run;
        sent = select(Halide::cast<int>(load(p.saved, output, p.channels)) == cell, sent, a.nothing());
    } else {
        sent *= p.divisor(output);
    }
    Func gradient = hold("gradient", a.store(sent));
    gradient.bound(lane, 0, p.width()).unroll(lane);

    r.where(below(vector(r[1], r[2], r[3]), vectors));
    Func result = p.result;
    result(element(vector(r[1], r[2], r[3]), p.width(), r[0])) = gradient(r[0], r[1], r[2], r[3]);
    store_from_threads(result, r, p.width(), 1, 2).gpu_blocks(r[3]);
    align(result, p.width());
}

}  // namespace pooltune::internal::gpu
