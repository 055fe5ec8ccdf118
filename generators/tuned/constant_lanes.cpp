#include "generators/tuned/constant_lanes.h"

#include <cmath>

namespace pooltune::internal {
namespace {

using namespace Halide::Internal;
using Halide::Expr;
using Numbers = std::vector<double>;  // Indices and their halves are exact in these.

struct NotConstant {};

class Evaluator {
public:
    explicit Evaluator(const Definitions &definitions) : definitions_(definitions) {}

    Numbers operator()(const Expr &e) {
        switch (e.node_type()) {
            case IRNodeType::IntImm: return {static_cast<double>(e.as<IntImm>()->value)};
            case IRNodeType::UIntImm: return {static_cast<double>(e.as<UIntImm>()->value)};
            case IRNodeType::FloatImm: return {e.as<FloatImm>()->value};
            case IRNodeType::Add: return binary<Add>(e, std::plus());
            case IRNodeType::Sub: return binary<Sub>(e, std::minus());
            case IRNodeType::Mul: return binary<Mul>(e, std::multiplies());
            case IRNodeType::Div: return binary<Div>(e, [](double a, double b) { return std::floor(a / b); });
            case IRNodeType::Mod: return binary<Mod>(e, [](double a, double b) { return a - b * std::floor(a / b); });
            case IRNodeType::Min: return binary<Min>(e, [](double a, double b) { return std::min(a, b); });
            case IRNodeType::Max: return binary<Max>(e, [](double a, double b) { return std::max(a, b); });
            case IRNodeType::EQ: return binary<EQ>(e, std::equal_to());
            case IRNodeType::NE: return binary<NE>(e, std::not_equal_to());
            case IRNodeType::LT: return binary<LT>(e, std::less());
            case IRNodeType::LE: return binary<LE>(e, std::less_equal());
            case IRNodeType::And: return binary<And>(e, std::logical_and());
            case IRNodeType::Or: return binary<Or>(e, std::logical_or());
            case IRNodeType::Cast: return cast(e.type(), e.as<Cast>()->value);
            case IRNodeType::Not: return binary(e.as<Not>()->a, 0, std::equal_to());
            case IRNodeType::Select: return select(*e.as<Select>());
            case IRNodeType::Ramp: return repeat(e.as<Ramp>()->base, e.as<Ramp>()->stride, e.as<Ramp>()->lanes);
            case IRNodeType::Broadcast: return repeat(e.as<Broadcast>()->value, 0, e.as<Broadcast>()->lanes);
            case IRNodeType::Shuffle: return shuffle(*e.as<Shuffle>());
            case IRNodeType::Call: return call(*e.as<Call>());
            case IRNodeType::Variable: return variable(e.as<Variable>()->name);
            case IRNodeType::Let: {
                const Let &let = *e.as<Let>();
                const ScopedBinding<Numbers> bound(lets_, let.name, (*this)(let.value));
                return (*this)(let.body);
            }
            default: throw NotConstant{};
        }
    }

private:
    template <class Operation>
    Numbers binary(const Expr &a, const Expr &b, Operation operation) {
        Numbers result = (*this)(a);
        const Numbers right = (*this)(b);
        for (size_t i = 0; i < result.size(); i++) result[i] = operation(result[i], right[i % right.size()]);
        return result;
    }
    template <class Node, class Operation>
    Numbers binary(const Expr &e, Operation operation) {
        return binary(e.as<Node>()->a, e.as<Node>()->b, operation);
    }

    template <class Operation>
    Numbers bits(const Call &op, Operation operation) {
        return binary(op.args[0], op.args[1], [&](double a, double b) {
            return static_cast<double>(operation(static_cast<int64_t>(a), static_cast<int64_t>(b)));
        });
    }

    Numbers cast(const Halide::Type &type, const Expr &value) {
        return binary(value, 0, [&](double a, double) { return type.is_float() ? a : std::trunc(a); });
    }

    Numbers select(const Select &op) {
        const Numbers condition = (*this)(op.condition);
        const Numbers otherwise = (*this)(op.false_value);
        Numbers result = (*this)(op.true_value);
        for (size_t i = 0; i < result.size(); i++) {
            if (condition[i % condition.size()] == 0) result[i] = otherwise[i];
        }
        return result;
    }

    Numbers repeat(const Expr &base, const Expr &stride, int times) {
        const Numbers first = (*this)(base);
        const Numbers step = (*this)(stride);
        Numbers result;
        for (int time = 0; time < times; time++) {
            for (size_t i = 0; i < first.size(); i++) result.push_back(first[i] + time * step[i % step.size()]);
        }
        return result;
    }

    Numbers shuffle(const Shuffle &op) {
        Numbers all;
        for (const Expr &vector : op.vectors) std::ranges::copy((*this)(vector), std::back_inserter(all));
        Numbers result;
        for (const int index : op.indices) result.push_back(all[index]);
        return result;
    }

    Numbers call(const Call &op) {
        if (op.is_intrinsic(Call::strict_add)) return binary(op.args[0], op.args[1], std::plus());
        if (op.is_intrinsic(Call::shift_left)) return bits(op, [](int64_t a, int64_t b) { return a << b; });
        if (op.is_intrinsic(Call::shift_right)) return bits(op, [](int64_t a, int64_t b) { return a >> b; });
        if (op.is_intrinsic(Call::bitwise_and)) return bits(op, std::bit_and());
        return folded(op);
    }

    // Halide turns index arithmetic into any of many intrinsics, and can fold each if it is given one lane's numbers.
    Numbers folded(const Call &op) {
        std::vector<Numbers> operands(op.args.size());
        std::ranges::transform(op.args, operands.begin(), [&](const Expr &arg) { return (*this)(arg); });
        Numbers result(op.type.lanes());
        for (size_t lane = 0; lane < result.size(); lane++) {
            std::vector<Expr> args(operands.size());
            for (size_t i = 0; i < args.size(); i++)
                args[i] = make_const(op.args[i].type().element_of(), operands[i][lane % operands[i].size()]);
            const Expr value =
                simplify(lower_intrinsics(Call::make(op.type.element_of(), op.name, args, op.call_type)));
            result[lane] = is_const(value) ? (*this)(value)[0] : throw NotConstant{};
        }
        return result;
    }

    Numbers variable(const std::string &name) {
        if (const Numbers *value = lets_.find(name)) return *value;
        const Expr value = definitions_(name);
        return value.defined() ? (*this)(value) : throw NotConstant{};
    }

    const Definitions &definitions_;
    Scope<Numbers> lets_;
};

}  // namespace

std::optional<std::vector<int>> constant_lanes(const Expr &e, const Definitions &definitions) {
    try {
        const Numbers numbers = Evaluator(definitions)(e);
        return std::vector<int>(numbers.begin(), numbers.end());
    } catch (const NotConstant &) {
        return std::nullopt;
    }
}

}  // namespace pooltune::internal
