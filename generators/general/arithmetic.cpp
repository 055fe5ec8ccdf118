#include "generators/general/arithmetic.h"

#include "generators/element.h"
#include "generators/lp.h"
#include "generators/x86.h"

namespace pooltune::internal::general {

using namespace Halide;

Reducer Arithmetic::reducer() const {
    const Reducer exact = is(Routine::Max)                   ? Reducer::Max
                          : finds_positions(variant.routine) ? Reducer::Argmax
                                                             : Reducer::Sum;
    return variant.plain ? without_nan(exact) : exact;
}

bool Arithmetic::reads_extras() const {
    return is(Routine::ArgmaxAgain) || is(Routine::ArgmaxUnordered) || is(Routine::Divide) ||
           (is_gradient(variant.routine) && !is(Routine::Share));
}

Type Arithmetic::extra_type() const {
    return finds_positions(variant.routine) || is(Routine::Route) ? UInt(8 * variant.bytes) : stored_type(variant.from);
}

std::vector<Type> Arithmetic::result_types() const {
    std::vector types{stored_type(variant.to)};
    if (finds_positions(variant.routine)) types.push_back(extra_type());
    return types;
}

Type Arithmetic::total_type() const {
    if (is(Routine::Count)) return Int(32);
    if (is(Routine::Sum) && is_integer(variant.from)) return Int(8 * variant.bytes);
    return variant.walk == Walk::Loops && !is_max(variant.routine) ? Float(64) : working_type(variant.from);
}

Expr Arithmetic::p(Type type) const {
    return variant.power > 0 ? Internal::make_const(type, variant.power) : cast(type, number);
}

Expr Arithmetic::value(const Reading &reading) const {
    const auto wide = [&](const Expr &stored) { return widen(variant.from, stored); };
    if (is(Routine::Count)) return select(is_winner(wide(reading.source), wide(reading.own)), 1, 0);
    const Type type = total_type();
    Expr source = cast(type, wide(reading.source));
    const Expr zero = Internal::make_zero(type);
    switch (variant.routine) {
        case Routine::Norm:
        case Routine::PowerSum:
        case Routine::Power: return lp_term(source, p(type));
        case Routine::Root: return lp_root(source, p(type));
        case Routine::Divide: return source / wide(reading.extra);
        case Routine::Share: return source * cast(type, reading.weight);
        case Routine::Match: return select(is_winner(wide(reading.own), wide(reading.extra)), source, zero);
        case Routine::Slope: return lp_gradient(wide(reading.own), wide(reading.extra), source, p(type));
        case Routine::Route: {
            const Type compared = has_mask_registers ? extra_type() : Int(32);
            return select(cast(compared, reading.extra) == cast(compared, reading.position), source, zero);
        }
        default: return source;
    }
}

// Positions are as wide as values, so that one mask serves both.
Partial Arithmetic::term(const Reading &reading) const {
    if (!finds_positions(variant.routine)) return value(reading);
    const Type type = is_integer(variant.from) ? extra_type() : Int(total_type().bits());
    if (is(Routine::Argmax)) return {value(reading), cast(type, reading.position)};
    return Partial(value(reading), cast(type, reading.extra)).moved(reading.position);
}

Expr Arithmetic::average_of_integers(const Expr &sum, const Expr &divisor) const {
    const Expr quotient = variant.walk == Walk::List ? rounded_product(sum, cast<float>(Expr(1.0) / divisor))
                                                     : rounded_quotient(sum, divisor);
    return narrow(variant.to, quotient + cast(sum.type(), number));
}

Partial Arithmetic::finish(const Partial &total, const Expr &count, const Expr &weight) const {
    Expr value = total.value;
    const Type type = value.type();
    if (is_max(variant.routine)) {
        const Expr position = total.position;
        if (!position.defined() || position.type() == extra_type())
            return {narrow_exactly(variant.to, value), position};
        return {narrow_exactly(variant.to, value),
                narrow_position(cast<int32_t>(position), extra_type(), has_mask_registers)};
    }
    if (is(Routine::Sum) && is_integer(variant.from)) {
        value -= cast(type, count) * cast(type, number);
        if (is_integer(variant.to)) return average_of_integers(value, weight);
    } else if (variant.from == DataType::F64 && is_integer(variant.to)) {
        return average_of_integers(cast<int64_t>(value), weight);
    } else if (is(Routine::Sum)) {
        value *= cast(type, weight);
    } else if (is(Routine::Norm)) {
        value = lp_root(value, p(type));
    }
    return narrow(variant.to, is_integer(variant.to) ? cast<int32_t>(value) : value);
}

}  // namespace pooltune::internal::general
