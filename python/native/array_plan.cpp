#include "python/native/array_plan.h"

#include <array>
#include <functional>

namespace pooltune::python {
namespace {

using nb::dlpack::dtype_code;

constexpr nb::dlpack::dtype scalar(dtype_code code, size_t bits) {
    return {static_cast<uint8_t>(code), static_cast<uint8_t>(bits), 1};
}

nb::dlpack::dtype element_type(DataType dtype) {
    constexpr std::array types{scalar(dtype_code::Float, 32),  scalar(dtype_code::Float, 16),
                               scalar(dtype_code::Bfloat, 16), scalar(dtype_code::Float, 64),
                               scalar(dtype_code::Int, 8),     scalar(dtype_code::UInt, 8)};
    return types.at(static_cast<size_t>(dtype));
}

nb::dlpack::dtype position_type(const Plan &plan) {
    const size_t outputs = plan.output_elements();
    return scalar(dtype_code::UInt, outputs == 0 ? 8 : plan.saved_bytes() / outputs * 8);
}

}  // namespace

ArrayPlan::ArrayPlan(const Context &context, const Problem &problem)
    : op_(problem.op),
      plan_(context.plan(problem)),
      x_(problem.shape, element_type(problem.dtype), problem.layout, problem.device),
      y_(plan_.output_shape(), element_type(problem.dtype), problem.layout, problem.device),
      positions_(plan_.output_shape(), position_type(plan_), problem.layout, problem.device),
      indices_(op_ == Op::Unpool ? problem.shape : plan_.output_shape(),
               scalar(dtype_code::Int, problem.index_type == IndexType::I64 ? 64 : 32), problem.layout,
               problem.device) {}

template <class Pass>
void ArrayPlan::run(Pass pass, Call call, const ArrayCall &arrays) {
    call.stream = arrays.stream();
    if (open_mp_) {
        call.parallel_for = OpenMp::parallel_for;
        call.pool = &*open_mp_;
    }
    const nb::gil_scoped_release released;
    std::invoke(pass, plan_, call);
}

void *ArrayPlan::unpool_indices(ArrayCall &arrays, nb::handle indices) const {
    if (op_ == Op::Unpool) return arrays.read("indices", indices, indices_);
    if (!indices.is_none()) throw nb::type_error("indices is given, but only op unpool reads it");
    return nullptr;
}

void ArrayPlan::require_max() const {
    if (op_ != Op::Max) throw nb::value_error("only op max has saved positions to convert");
}

nb::object ArrayPlan::forward(nb::handle x, nb::handle indices, nb::handle out, nb::handle stream) {
    ArrayCall arrays("x", x, x_, stream);
    void *where = unpool_indices(arrays, indices);
    const auto y = arrays.write("out", out, y_);
    run(&Plan::forward, {.x = arrays.source(), .y = y.data, .saved = where}, arrays);
    return y.object;
}

nb::tuple ArrayPlan::forward_training(nb::handle x, nb::handle indices, nb::handle out, nb::handle stream) {
    if (!out.is_none() && !(nb::isinstance<nb::tuple>(out) && nb::len(out) == 2)) {
        throw nb::type_error("out must be a tuple of y and saved, either of which may be None");
    }
    const auto given = [&](int i) { return out.is_none() ? out : nb::handle(PyTuple_GET_ITEM(out.ptr(), i)); };
    if (op_ != Op::Max && !given(1).is_none()) throw nb::type_error("out[1] is given, but only op max saves positions");
    ArrayCall arrays("x", x, x_, stream);
    ArrayCall::Output saved{nb::borrow(indices), unpool_indices(arrays, indices)};
    const auto y = arrays.write("out[0]", given(0), y_);
    if (op_ == Op::Max) saved = arrays.write("out[1]", given(1), positions_);
    run(&Plan::forward_training, {.x = arrays.source(), .y = y.data, .saved = saved.data}, arrays);
    return nb::make_tuple(y.object, saved.object);
}

nb::object ArrayPlan::backward(nb::handle dy, nb::handle saved, nb::handle x, nb::handle y, nb::handle out,
                               nb::handle stream) {
    const bool from_xy = op_ == Op::Max && saved.is_none();
    if (from_xy && x.is_none() && y.is_none()) throw nb::type_error("backward of max needs saved, or both x and y");
    ArrayCall arrays("dy", dy, y_, stream);
    Call call{.dy = arrays.source()};
    if (from_xy || op_ == Op::Lp) {
        call.x = arrays.read("x", x, x_);
        call.y = arrays.read("y", y, y_);
    } else if (op_ != Op::Avg) {
        call.saved = arrays.read("saved", saved, op_ == Op::Max ? positions_ : indices_);
    }
    const auto dx = arrays.write("out", out, x_);
    call.dx = dx.data;
    run(from_xy ? &Plan::backward_from_xy : &Plan::backward, call, arrays);
    return dx.object;
}

nb::object ArrayPlan::indices(nb::handle saved, nb::handle out, nb::handle stream) {
    require_max();
    ArrayCall arrays("saved", saved, positions_, stream);
    const auto result = arrays.write("out", out, indices_);
    const auto convert = [&](const Plan &plan, const Call &call) { plan.saved_to_indices(call, result.data); };
    run(convert, {.saved = arrays.source()}, arrays);
    return result.object;
}

nb::object ArrayPlan::saved_from(nb::handle indices, nb::handle out, nb::handle stream) {
    require_max();
    ArrayCall arrays("indices", indices, indices_, stream);
    const auto result = arrays.write("out", out, positions_);
    const auto convert = [&](const Plan &plan, const Call &call) { plan.indices_to_saved(call, arrays.source()); };
    run(convert, {.saved = result.data}, arrays);
    return result.object;
}

}  // namespace pooltune::python
