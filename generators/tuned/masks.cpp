#include "generators/tuned/masks.h"

namespace pooltune::internal {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

class MaskAvoider : public IRMutator {
public:
    explicit MaskAvoider(const KernelIo &io)
        : saved_(io.saved.name()), positions_(io.items * constant(io.spec.view.inner)) {
        for (const Axis &axis : io.axes) positions_ *= axis.outputs;
    }

private:
    using IRMutator::visit;

    // Tile::load() replaces the lanes that are off, so they may read any part of the tensor.
    Expr visit(const Load *op) override {
        const Ramp *ramp = op->index.as<Ramp>();
        if (op->name != saved_ || is_const_one(op->predicate) || ramp == nullptr || !is_const_one(ramp->stride))
            return op;
        const Expr plain =
            Load::make(op->type, op->name, op->index, op->image, op->param, const_true(ramp->lanes), op->alignment);
        const Expr in_tensor = ramp->base >= 0 && ramp->base <= positions_ - ramp->lanes;
        return Call::make(op->type, Call::if_then_else, {in_tensor, plain, op}, Call::PureIntrinsic);
    }

    // The lanes that are on are consecutive. At stride 2 at most one is off, and two overlapping halves store the rest.
    Stmt visit(const Store *op) override {
        const Ramp *ramp = op->index.as<Ramp>();
        if (is_const_one(op->predicate) || ramp == nullptr || !is_const_one(ramp->stride)) return IRMutator::visit(op);
        const int lanes = ramp->lanes;
        const int half = lanes / 2;
        const std::string name = unique_name("stored");
        const Expr value = Variable::make(op->value.type(), name);
        const auto are_on = [&](int first, int last) {
            return Shuffle::make_extract_element(op->predicate, first) &&
                   Shuffle::make_extract_element(op->predicate, last);
        };
        const auto store = [&](int first, int count) {
            return Store::make(op->name, Shuffle::make_slice(value, first, 1, count),
                               Ramp::make(ramp->base + first, 1, count), op->param, const_true(count), {});
        };
        Stmt rest = Store::make(op->name, value, op->index, op->param, op->predicate, op->alignment);
        for (const int first : {1, 0}) {
            const Stmt halves = Block::make(store(first, half), store(first + half - 1, half));
            rest = IfThenElse::make(are_on(first, first + lanes - 2), halves, rest);
        }
        return LetStmt::make(name, mutate(op->value), IfThenElse::make(are_on(0, lanes - 1), store(0, lanes), rest));
    }

    std::string saved_;
    Expr positions_;  // In all of the call's items.
};

}  // namespace

Stmt avoid_masks(const Stmt &body, const KernelIo &io) {
    return io.spec.view.varies() && !has_avx512(io.spec.target) ? MaskAvoider(io).mutate(body) : body;
}

}  // namespace pooltune::internal
