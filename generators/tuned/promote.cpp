#include "generators/tuned/promote.h"

#include "generators/tuned/constant_lanes.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

using namespace Halide::Internal;
using Halide::Expr;
struct Value {
    Expr definition;
    std::vector<std::string> siblings{};  // The other members of its tuple, which read the same operands.
};
using Values = std::map<std::string, Value>;

bool is_held(const std::string &name) {
    return name.starts_with(held_prefix);
}

// Takes held stores, and the lets that they need, out of the code and into `values`.
class Lifter : public IRMutator {
public:
    Values values;

private:
    using IRMutator::visit;

    Expr lift(const Expr &value) {
        const std::string name = concat("value", values.size());
        values[name] = {value};
        return Variable::make(value.type(), name);
    }

    std::vector<int> lanes_of(const Expr &index, const std::string &array) {
        const auto lanes = constant_lanes(mutate(index), [&](const std::string &name) {
            return values.contains(name) ? values.at(name).definition : kept_.contains(name) ? kept_.get(name) : Expr();
        });
        if (!lanes) throw std::logic_error(concat(array, " is held in registers, but an index into it varies"));
        return *lanes;
    }

    Expr visit(const Variable *op) override { return lifted_.contains(op->name) ? lifted_.get(op->name) : op; }

    template <class Node>
    auto keep(const Node *op) {
        const Expr value = mutate(op->value);
        const ScopedBinding<Expr> known(kept_, op->name, value);
        const ScopedBinding<Expr> shadow(lifted_, op->name, Variable::make(value.type(), op->name));
        return Node::make(op->name, value, mutate(op->body));
    }

    // Masked loads look as if they start before their tensor, so Halide would not accept this as a constraint.
    Expr visit(const Call *op) override { return op->name == Call::buffer_get_min ? 0 : IRMutator::visit(op); }

    Expr visit(const Let *op) override { return keep(op); }

    Stmt visit(const LetStmt *op) override {
        // Outside a producer, a load might be moved past a store to the same place.
        if (!in_producer_ && (arrays_.empty() || !is_pure(op->value))) return keep(op);
        const ScopedBinding<Expr> bound(lifted_, op->name, lift(mutate(op->value)));
        return mutate(op->body);
    }

    Stmt visit(const ProducerConsumer *op) override {
        const ScopedValue inside(in_producer_, op->is_producer ? is_held(op->name) : in_producer_);
        return is_held(op->name) ? mutate(op->body) : IRMutator::visit(op);
    }

    Stmt visit(const Allocate *op) override {
        if (!is_held(op->name)) return IRMutator::visit(op);
        arrays_[op->name] = {};
        Stmt body = mutate(op->body);
        arrays_.erase(op->name);
        return body;
    }

    // A lifted value may read an array after its early release.
    Stmt visit(const Free * /*op*/) override { return Evaluate::make(0); }

    Stmt visit(const Store *op) override {
        if (!is_held(op->name)) return IRMutator::visit(op);
        const std::vector<int> places = lanes_of(op->index, op->name);
        const Expr vector = lift(mutate(op->value));
        const std::string &name = vector.as<Variable>()->name;
        std::vector<std::string> &tuple = tuples_[{op->name.substr(0, op->name.find('.')), places[0]}];
        if (op->name.ends_with(".0") || op->name.find('.') == std::string::npos) tuple.clear();
        for (const std::string &sibling : tuple) values[sibling].siblings.push_back(name);
        values[name].siblings = tuple;
        tuple.push_back(name);
        for (size_t lane = 0; lane < places.size(); lane++) arrays_[op->name][places[lane]] = {vector, lane};
        return Evaluate::make(0);
    }

    Expr visit(const Load *op) override {
        if (!is_held(op->name)) return IRMutator::visit(op);
        std::vector<Expr> vectors;
        std::vector<int> indices;
        for (const int place : lanes_of(op->index, op->name)) {
            const auto &[vector, lane] = arrays_[op->name].at(place);
            int before = 0;
            auto known = vectors.begin();
            for (; known != vectors.end() && !known->same_as(vector); ++known) before += known->type().lanes();
            if (known == vectors.end()) vectors.push_back(vector);
            indices.push_back(before + static_cast<int>(lane));
        }
        return Shuffle::make(vectors, indices);
    }

    bool in_producer_ = false;
    Scope<Expr> lifted_, kept_;
    std::map<std::pair<std::string, int>, std::vector<std::string>> tuples_;
    std::map<std::string, std::map<int, std::pair<Expr, size_t>>> arrays_;  // Each element's vector and lane.
};

// Puts each of `values` back, before its first use.
class Placer : public IRMutator {
public:
    explicit Placer(const Values &values) : values_(values) {}

    using IRMutator::mutate;

    Stmt mutate(const Stmt &statement) override {
        std::vector<Stmt> steps;
        flatten(statement, steps);
        std::vector<std::vector<std::string>> needs(steps.size());
        for (size_t i = 0; i < steps.size(); i++) {
            const ScopedValue collecting(needed_, &needs[i]);
            steps[i] = IRMutator::mutate(steps[i]);
        }
        Stmt rest;
        for (size_t i = steps.size(); i-- > 0;) {
            rest = rest.defined() ? Block::make(steps[i], rest) : steps[i];
            for (auto name = needs[i].rbegin(); name != needs[i].rend(); ++name) {
                rest = LetStmt::make(*name, values_.at(*name).definition, rest);
                placed_.erase(*name);
            }
        }
        return rest;
    }

private:
    using IRMutator::visit;

    static void flatten(const Stmt &statement, std::vector<Stmt> &steps) {
        const Block *block = statement.as<Block>();
        if (block == nullptr) return steps.push_back(statement);
        flatten(block->first, steps);
        flatten(block->rest, steps);
    }

    void place(const std::string &name) {
        if (!placed_.insert(name).second) return;
        mutate(values_.at(name).definition);
        needed_->push_back(name);
        for (const std::string &sibling : values_.at(name).siblings) place(sibling);
    }

    Expr visit(const Variable *op) override {
        if (values_.contains(op->name)) place(op->name);
        return op;
    }

    const Values &values_;
    std::set<std::string> placed_;
    std::vector<std::string> *needed_ = nullptr;
};

}  // namespace

Stmt promote_held(const Stmt &body) {
    Lifter lifter;
    const Stmt bare = lifter.mutate(body);
    return Placer(lifter.values).mutate(bare);
}

}  // namespace pooltune::internal
