// How values pass from the tensors to a reducer, and back.
#include "generators/tuned/kernel_io.h"

#include <cmath>

#include "generators/element.h"
#include "generators/lp.h"
#include "generators/x86.h"
#include "schedules/tiling.h"

namespace pooltune::internal {

using Halide::Expr;
using Halide::Internal::make_const;

Halide::Type KernelIo::value_type() const {
    const View &view = spec.view;
    return view.op == Op::Avg ? sum_type(view.dtype, view.taps()) : working_type(view.dtype);
}

Halide::Type KernelIo::position_type() const {
    if (is_gpu(spec.target)) return Halide::Int(32);
    const bool is_narrow =
        is_integer(spec.view.dtype) || (has_avx512(spec.target) && schedule.lanes == Lanes::Channels);
    return is_narrow ? saved_type() : Halide::Int(value_type().bits());
}

Expr KernelIo::p() const {
    return make_const(value_type(), spec.view.p);
}

Expr KernelIo::hidden(const Expr &value) const {
    const Halide::Type bits = Halide::UInt(value.type().bits());
    return Halide::reinterpret(value.type(), Halide::reinterpret(bits, value) | Halide::cast(bits, hidden_zero()));
}

Expr KernelIo::nothing() const {
    const DataType dtype = spec.view.dtype;
    const Halide::Type stored = stored_type(dtype);
    if (reducer() == Reducer::Sum) return make_const(stored, spec.view.zero_point);
    const Expr lowest = dtype == DataType::F16
                            ? make_const(stored, Halide::float16_t::make_negative_infinity().to_bits())
                            : narrow_exactly(dtype, identity(Reducer::Max, value_type()));
    return is_twin ? hidden(lowest) : lowest;
}

Partial KernelIo::enter(const Expr &stored) const {
    const View &view = spec.view;
    Expr value = widen(view.dtype, stored);
    // If LLVM sees that floats came from f16, it compares and selects in f16, and converts again for each compare.
    // If it sees that they came from integers, it selects those, and finds no max instruction.
    if (view.dtype == DataType::F16 && view.op == Op::Max && spec.pass != Pass::Backward && !is_gpu(spec.target))
        value *= hidden(1.0f);
    if (has_position(reducer())) return {value, Halide::cast(position_type(), 0)};
    if (reducer() == Reducer::KeyMax) return to_key(value);
    if (view.op == Op::Lp && !is_backward(spec.pass)) return lp_term(value, p());
    const bool is_shifted = view.op == Op::Avg && is_integer(view.dtype);
    return is_shifted ? Halide::cast(value_type(), value) - make_const(value_type(), view.zero_point) : value;
}

Halide::Tuple KernelIo::leave(const Partial &partial) const {
    const View &view = spec.view;
    Expr value = reducer() == Reducer::KeyMax ? from_key(partial.value) : partial.value;
    if (view.op == Op::Lp && !is_backward(spec.pass)) value = lp_root(value, p());
    if (view.op == Op::Avg && is_integer(view.dtype)) value += make_const(value.type(), view.zero_point);
    const Nans nans = is_gpu(spec.target) ? Nans::Any : Nans::AsWidened;
    value = reducer() == Reducer::Sum ? narrow(view.dtype, value, nans) : narrow_exactly(view.dtype, value);
    // LLVM would convert again in each store of the value, and such stores are half as fast.
    if (view.dtype == DataType::F16 && is_x86(spec.target)) value = hidden(value);
    if (!has_position(reducer())) return Halide::Tuple(value);
    return {value, narrow_position(partial.position, saved_type(), has_avx512(spec.target))};
}

Expr KernelIo::flagging_nan(const Expr &value) const {
    return max(hidden(identity(Reducer::Max, value_type())), value);
}

// Equality raises no flag, but any NaN in a window is in its result too.
Expr KernelIo::wins(const Expr &cell, const Expr &result_of_window, const Expr &is_real) const {
    if (!is_twin) return is_real && is_winner(cell, result_of_window);
    return cell == select(is_real, flagging_nan(result_of_window), hidden(make_const(value_type(), std::nan(""))));
}

Expr KernelIo::sent_to(const Expr &cell, const Expr &result_of_window, const Expr &dy) const {
    return spec.view.op == Op::Lp ? lp_gradient(cell, result_of_window, dy, p())
                                  : select(wins(cell, result_of_window, Halide::Internal::const_true()), dy, zero());
}

void KernelIo::vectorize(Halide::Stage stage, const Halide::VarOrRVar &lane) const {
    if (schedule.lanes == Lanes::Channels && schedule.vector_width > machine_lanes(spec)) {
        stage.vectorize(lane, machine_lanes(spec)).unroll(lane);
    } else {
        stage.vectorize(lane);
    }
}

Expr KernelIo::held_in(const Expr &lane) const {
    const int half = machine_lanes(spec);
    if (!splits_pairs(spec, schedule)) return lane;
    return lane / (2 * half) * (2 * half) + lane % half * 2 + lane / half % 2;
}

Expr KernelIo::prefetching(const Expr &value, const Halide::OutputImageParam &tensor, const Expr &index,
                           const Expr &when) const {
    return schedule.prefetch == 0 ? value : with_prefetch(value, tensor, index, schedule.prefetch, when);
}

}  // namespace pooltune::internal
