#include "generators/tuned/masks.h"

#include <bit>

#include "generators/tuned/constant_lanes.h"

namespace pooltune::internal {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

// Some consecutive lanes of a dense access.
struct Piece {
    int first, count;

    Expr index(const Ramp &whole) const {
        return count == 1 ? whole.base + first : Ramp::make(whole.base + first, 1, count);
    }
};

// One or two pieces of a power of two each, which together cover `lanes`.
std::vector<Piece> cover(Range lanes) {
    const auto count = static_cast<int>(std::bit_floor(static_cast<unsigned>(lanes.size())));
    std::vector<Piece> pieces{{static_cast<int>(lanes.begin), count}};
    if (count < lanes.size()) pieces.push_back({static_cast<int>(lanes.end) - count, count});
    return pieces;
}

// The lanes that any of our masks leaves on are consecutive.
class MaskAvoider : public IRMutator {
public:
    explicit MaskAvoider(const KernelIo &io) : io_(io) {}

private:
    using IRMutator::visit;

    template <class Access>
    static const Ramp *masked_ramp(const Access *op) {
        const Ramp *ramp = op->index.template as<Ramp>();
        return !is_const_one(op->predicate) && ramp != nullptr && is_const_one(ramp->stride) ? ramp : nullptr;
    }

    std::optional<Range> lanes_on(const Expr &mask) const {
        const auto lanes = constant_lanes(
            mask, [&](const std::string &name) { return lets_.contains(name) ? lets_.get(name) : Expr(); });
        if (!lanes) return std::nullopt;
        const int64_t first = std::ranges::find(*lanes, 1) - lanes->begin();
        const Range on{first, first + std::ranges::count(*lanes, 1)};
        return on.size() > 0 ? std::optional(on) : std::nullopt;
    }

    // In all of the call's items.
    Expr elements(const std::string &tensor) const {
        const bool has_cells = tensor == io_.x.name() || (tensor == io_.source.name() && !is_backward(io_.spec.pass));
        Expr count = io_.items * constant(io_.spec.view.inner);
        for (const Axis &axis : io_.axes) count *= has_cells ? axis.length : axis.outputs;
        return count;
    }

    template <class Node>
    auto with_let(const Node *op) {
        const Expr value = mutate(op->value);
        const ScopedBinding<Expr> known(lets_, op->name, op->value);
        return Node::make(op->name, value, mutate(op->body));
    }
    Expr visit(const Let *op) override { return with_let(op); }
    Stmt visit(const LetStmt *op) override { return with_let(op); }

    // The lanes that are off get replaced, so they may hold anything, and read any part of the tensor.
    Expr visit(const Load *op) override {
        const Ramp *ramp = masked_ramp(op);
        if (ramp == nullptr || !op->param.defined() || (op->type.bits() >= 32 && has_avx2(io_.spec.target))) return op;
        const auto load = [&](Piece piece) {
            return Load::make(op->type.with_lanes(piece.count), op->name, piece.index(*ramp), op->image, op->param,
                              const_true(piece.count), {});
        };
        if (const std::optional<Range> on = lanes_on(op->predicate)) {
            const std::vector<Piece> pieces = cover(*on);
            const Piece first = pieces.front(), last = pieces.back();
            std::vector<int> places(ramp->lanes);
            for (int lane = 0; lane < ramp->lanes; lane++) {
                places[lane] = lane < first.first + first.count
                                   ? std::max(lane - first.first, 0)
                                   : first.count + std::min(lane - last.first, last.count - 1);
            }
            return Shuffle::make({load(first), load(last)}, places);
        }
        const Expr in_tensor = ramp->base >= 0 && ramp->base <= elements(op->name) - ramp->lanes;
        return Call::make(op->type, Call::if_then_else, {in_tensor, load({0, ramp->lanes}), op}, Call::PureIntrinsic);
    }

    // At stride 2 at most one lane is off, so those two masks get code of their own.
    Stmt visit(const Store *op) override {
        const Ramp *ramp = masked_ramp(op);
        if (ramp == nullptr) return IRMutator::visit(op);
        const std::string name = unique_name("stored");
        const Expr value = Variable::make(op->value.type(), name);
        const auto store = [&](Range lanes) {
            std::vector<Stmt> stores;
            for (const Piece piece : cover(lanes)) {
                const Expr part = Shuffle::make_slice(value, piece.first, 1, piece.count);
                stores.push_back(
                    Store::make(op->name, part, piece.index(*ramp), op->param, const_true(piece.count), {}));
            }
            return Block::make(stores);
        };
        if (const std::optional<Range> on = lanes_on(op->predicate))
            return LetStmt::make(name, mutate(op->value), store(*on));
        const auto is_on = [&](int64_t lane) {
            return Shuffle::make_extract_element(op->predicate, static_cast<int>(lane));
        };
        Stmt rest = Store::make(op->name, value, op->index, op->param, op->predicate, op->alignment);
        for (const Range lanes : {Range{1, ramp->lanes}, {0, ramp->lanes - 1}, {0, ramp->lanes}}) {
            if (lanes.size() > 0)
                rest = IfThenElse::make(is_on(lanes.begin) && is_on(lanes.end - 1), store(lanes), rest);
        }
        return LetStmt::make(name, mutate(op->value), rest);
    }

    const KernelIo &io_;
    Scope<Expr> lets_;
};

}  // namespace

Stmt avoid_masks(const Stmt &body, const KernelIo &io) {
    return has_avx512(io.spec.target) ? body : MaskAvoider(io).mutate(body);
}

}  // namespace pooltune::internal
