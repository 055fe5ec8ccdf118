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

// The caller's `out`, or else a new array.
struct Output {
    Output(const char *argument, nb::handle out, const TensorSpec &spec, nb::handle like)
        : object(out.is_none() ? spec.allocate(like) : nb::borrow(out)), array(argument, object, spec, Access::Write) {}

    nb::object object;
    Array array;
};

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
void ArrayPlan::run(Pass pass, Call call, const Array &source, nb::handle stream) {
    call.stream = stream.is_none() ? source.stream() : PyLong_AsVoidPtr(stream.ptr());
    if (PyErr_Occurred() != nullptr) nb::raise_python_error();
    if (open_mp_) {
        call.parallel_for = OpenMp::parallel_for;
        call.pool = &*open_mp_;
    }
    const nb::gil_scoped_release released;
    std::invoke(pass, plan_, call);
}

Array ArrayPlan::unpool_indices(nb::handle indices) const {
    if (op_ == Op::Unpool) return {"indices", indices, indices_, Access::Read};
    if (!indices.is_none()) throw nb::type_error("indices is given, but only op unpool reads it");
    return {};
}

void ArrayPlan::require_max() const {
    if (op_ != Op::Max) throw nb::value_error("only op max has saved positions to convert");
}

nb::object ArrayPlan::forward(nb::handle x, nb::handle indices, nb::handle out, nb::handle stream) {
    const Array source("x", x, x_, Access::Read);
    const Array where = unpool_indices(indices);
    const Output y("out", out, y_, x);
    run(&Plan::forward, {.x = source.data(), .y = y.array.data(), .saved = where.data()}, source, stream);
    return y.object;
}

nb::tuple ArrayPlan::forward_training(nb::handle x, nb::handle indices, nb::handle out, nb::handle stream) {
    if (!out.is_none() && !(nb::isinstance<nb::tuple>(out) && nb::len(out) == 2)) {
        throw nb::type_error("out must be a tuple of y and saved, either of which may be None");
    }
    const auto given = [&](int i) { return out.is_none() ? out : nb::handle(PyTuple_GET_ITEM(out.ptr(), i)); };
    if (op_ != Op::Max) {
        if (!given(1).is_none()) throw nb::type_error("out[1] is given, but only op max saves positions");
        return nb::make_tuple(forward(x, indices, given(0), stream), indices);
    }
    const Array source("x", x, x_, Access::Read);
    unpool_indices(indices);
    const Output y("out[0]", given(0), y_, x);
    const Output saved("out[1]", given(1), positions_, x);
    run(&Plan::forward_training, {.x = source.data(), .y = y.array.data(), .saved = saved.array.data()}, source,
        stream);
    return nb::make_tuple(y.object, saved.object);
}

nb::object ArrayPlan::backward(nb::handle dy, nb::handle saved, nb::handle x, nb::handle y, nb::handle out,
                               nb::handle stream) {
    const bool from_xy = op_ == Op::Max && saved.is_none();
    if (from_xy && x.is_none() && y.is_none()) throw nb::type_error("backward of max needs saved, or both x and y");
    const Array source("dy", dy, y_, Access::Read);
    Array where, input, output;
    if (from_xy || op_ == Op::Lp) {
        input = {"x", x, x_, Access::Read};
        output = {"y", y, y_, Access::Read};
    } else if (op_ != Op::Avg) {
        where = {"saved", saved, op_ == Op::Max ? positions_ : indices_, Access::Read};
    }
    const Output dx("out", out, x_, dy);
    run(from_xy ? &Plan::backward_from_xy : &Plan::backward,
        {.x = input.data(), .y = output.data(), .dy = source.data(), .saved = where.data(), .dx = dx.array.data()},
        source, stream);
    return dx.object;
}

nb::object ArrayPlan::indices(nb::handle saved, nb::handle out, nb::handle stream) {
    require_max();
    const Array source("saved", saved, positions_, Access::Read);
    const Output result("out", out, indices_, saved);
    const auto convert = [&](const Plan &plan, const Call &call) { plan.saved_to_indices(call, result.array.data()); };
    run(convert, {.saved = source.data()}, source, stream);
    return result.object;
}

nb::object ArrayPlan::saved_from(nb::handle indices, nb::handle out, nb::handle stream) {
    require_max();
    const Array source("indices", indices, indices_, Access::Read);
    const Output result("out", out, positions_, indices);
    const auto convert = [&](const Plan &plan, const Call &call) { plan.indices_to_saved(call, source.data()); };
    run(convert, {.saved = result.array.data()}, source, stream);
    return result.object;
}

}  // namespace pooltune::python
