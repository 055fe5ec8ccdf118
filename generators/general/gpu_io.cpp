#include "generators/general/gpu_io.h"

#include "generators/element.h"
#include "generators/general/gpu.h"

namespace pooltune::internal::general {
namespace {

using gpu::Span;
using Halide::cast;
using Halide::Expr;

// floor(number * ratio)
Expr scaled(const Expr &number, const GpuRatio<Expr> &ratio) {
    const Expr fraction = Halide::reinterpret<uint64_t>(ratio.fraction);
    const auto times = [&](const Expr &half) { return cast<uint64_t>(cast<uint32_t>(number)) * cast<uint32_t>(half); };
    return number * ratio.whole + cast<int>((times(fraction >> 32) + (times(fraction) >> 32)) >> 32);
}

// Adaptive windows lie alike seen from either end. So do the outputs that read each cell.
Span adaptive_span(const Expr &number, const Expr &count, const Expr &other_count, const GpuRatio<Expr> &ratio) {
    const Expr first = scaled(number, ratio);
    return {first, other_count - scaled(count - 1 - number, ratio) - first};
}

Span choose(const Expr &condition, const Span &yes, const Span &no) {
    return {select(condition, yes.first, no.first), select(condition, yes.count, no.count)};
}

gpu::Format unchanged(const Expr &when, Halide::Type stored) {
    return {when, stored, std::identity(), std::identity()};
}

}  // namespace

Expr GpuTensor::operator()(const Expr &origin, const GpuPoint &cell) const {
    std::vector<Expr> at{origin, cell[0], cell[1], cell[2]};
    for (Expr &index : at) index = gpu::element(index, 1, 0);
    return buffer(at);
}

GpuIo::GpuIo(const GpuVariant &variant) : variant(variant) {
    const auto declare = [&](const std::string &name, Expr &field, int bits = 32) {
        field = Halide::Param<>(Halide::Int(bits), name);
        scalars.push_back(name);
    };
    constants.each(declare);
    choices.constants = scalars;
    choices.dense = constants.wide != 0;
    p.each(declare);
    arithmetic = {.op = variant.op,
                  .pass = variant.pass,
                  .ties = variant.ties,
                  .reducer = gpu_reducer_for(variant.op, variant.pass),
                  .type = is_integer(variant.arithmetic) ? Halide::Int(64) : working_type(variant.arithmetic),
                  .zero_point = p.zero_point,
                  .p = {},
                  .simple_p = constants.simple_p};
    arithmetic.p = number();
}

Expr GpuIo::number() const {
    return reinterpret(arithmetic.type, cast(Halide::Int(arithmetic.type.bits()), p.number));
}

Halide::Type GpuIo::values(int role) {
    std::vector<gpu::Format> &formats = choices.formats[role];
    for (size_t i = 0; i < names(DataType{}).size(); i++) {
        const auto dtype = static_cast<DataType>(i);
        if (!variant.serves(dtype)) continue;
        gpu::Arithmetic fixed = arithmetic;
        fixed.dtype = dtype;
        formats.push_back({is(dtype), stored_type(dtype), [dtype](const Expr &stored) { return widen(dtype, stored); },
                           [fixed](const Expr &value) { return fixed.store(value); }});
    }
    return arithmetic.type.is_float() ? arithmetic.type : Halide::Int(32);
}

Halide::Type GpuIo::bits(int role) {
    choices.formats[role] = {unchanged(is(DataType::F32), Halide::UInt(32)),
                             unchanged(is(DataType::F64), Halide::UInt(64)), unchanged({}, Halide::UInt(16))};
    return Halide::UInt(64);
}

Halide::Type GpuIo::positions(int role) {
    choices.formats[role] = {unchanged(constants.position_bytes == 1, Halide::UInt(8)),
                             unchanged(constants.position_bytes == 2, Halide::UInt(16)),
                             unchanged({}, Halide::UInt(32))};
    return Halide::Int(32);
}

Halide::Type GpuIo::indices(int role) {
    choices.formats[role] = {unchanged(constants.index_type == static_cast<int>(IndexType::I32), Halide::Int(32)),
                             unchanged({}, Halide::Int(64))};
    return Halide::Int(64);
}

Halide::Type GpuIo::tags(int role) {
    choices.formats[role] = {unchanged({}, Halide::UInt(32))};
    return Halide::UInt(32);
}

GpuTensor GpuIo::input(int role, Kind kind, const GpuSide<Expr> &side) {
    Halide::ImageParam buffer((this->*kind)(role), 1 + max_rank, std::string(gpu::tensor_names.at(role)));
    for (int axis = 0; axis < max_rank; axis++) buffer.dim(1 + axis).set_stride(side.pitch[axis]);
    return {buffer, &side};
}

Halide::ImageParam GpuIo::flat_input(int role, Kind kind) {
    return {(this->*kind)(role), 1, std::string(gpu::tensor_names.at(role))};
}

void GpuIo::declare_result(const std::vector<Halide::Type> &types) {
    std::vector<Expr> undefined(types.size());
    std::ranges::transform(types, undefined.begin(), [](Halide::Type type) { return Halide::undef(type); });
    result(Halide::Var("index")) = Halide::Tuple(undefined);
}

gpu::Divider GpuIo::divider(const GpuDivisor<Expr> &divisor, const Expr &is_one) {
    return {divisor.value, divisor.multiplier, divisor.shift, is_one};
}

GpuPlace GpuIo::locate(const Expr &task, const Expr &channel_step, const Expr &is_global,
                       const std::function<Expr(const Expr &)> &keep) const {
    GpuPlace place;
    Expr rest = keep(divider(p.channels).quotient(task));
    place.channel = keep((task - rest * p.channels.value) * channel_step);
    place.result = keep(rest * p.inner + place.channel);
    for (int axis = 0; axis < max_rank; axis++) {
        const GpuAxis<Expr> &a = p.axes[axis];
        const Expr above = keep(divider(a.count, is_global).quotient(rest));
        place.cell[axis] = keep(select(is_global, 0, rest - above * a.count.value + a.first));
        rest = above;
    }
    place.item = rest;
    return place;
}

Expr GpuIo::cell(int axis, const Expr &output, const Expr &tap) const {
    const GpuAxis<Expr> &a = p.axes[axis];
    return select(is(GpuGeometry::Adaptive), scaled(output, a.cells_per_output), output * a.stride - a.pad) +
           tap * select(is(GpuGeometry::Dilated), a.dilation.value, 1);
}

Expr GpuIo::taps(int axis, const Expr &output) const {
    const GpuAxis<Expr> &a = p.axes[axis];
    return select(is(GpuGeometry::Adaptive), adaptive_span(output, a.outputs, a.length, a.cells_per_output).count,
                  a.kernel.value);
}

Span GpuIo::taps_on(int axis, const Expr &output, const Expr &begin, const Expr &end) const {
    const GpuAxis<Expr> &a = p.axes[axis];
    const gpu::Divider dilation = divider(a.dilation, !is(GpuGeometry::Dilated));
    return choose(is(GpuGeometry::Adaptive), {0, taps(axis, output)},
                  gpu::taps_on(output * a.stride - a.pad, a.kernel.value, dilation, begin, end));
}

Span GpuIo::valid_taps(int axis, const Expr &output) const {
    return taps_on(axis, output, 0, p.axes[axis].length);
}

Expr GpuIo::position(const GpuPoint &tap) const {
    return tap[0] + p.axes[0].kernel.value * (tap[1] + p.axes[1].kernel.value * tap[2]);
}

GpuPoint GpuIo::tap(const Expr &position, const Expr &is_global) const {
    const Expr row = select(is_global, 0, divider(p.axes[0].kernel).quotient(position));
    const Expr slice = divider(p.axes[1].kernel).quotient(row);
    return {position - row * p.axes[0].kernel.value, row - slice * p.axes[1].kernel.value, slice};
}

Expr GpuIo::divisor(const GpuPoint &output) const {
    Expr taps = 1;
    for (int axis = 0; axis < max_rank; axis++)
        taps *= taps_on(axis, output[axis], p.axes[axis].counted_begin, p.axes[axis].counted_end).count;
    return select(constants.counts_taps != 0, arithmetic.divisor(taps), number());
}

Span GpuIo::reader_steps(int axis, const Expr &cell) const {
    const GpuAxis<Expr> &a = p.axes[axis];
    const Expr first = divider(a.coarse).steps_within(cell + a.pad - a.fine_reach);
    return choose(is(GpuGeometry::Adaptive), adaptive_span(cell, a.length, a.outputs, a.outputs_per_cell),
                  {first, min(divider(a.coarse).quotient(cell + a.pad) + 1, a.coarse_count) - first});
}

GpuIo::Reader GpuIo::reader(int axis, const Expr &cell, const Expr &step) const {
    const GpuAxis<Expr> &a = p.axes[axis];
    const Expr dilated = is(GpuGeometry::Dilated);
    const Expr rest =
        cell - select(is(GpuGeometry::Adaptive), scaled(step, a.cells_per_output), step * a.coarse.value - a.pad);
    const Expr fine = divider(a.fine, !dilated).quotient(rest);
    const Expr by_taps = dilated && a.coarse_is_tap != 0;
    return {select(by_taps, fine, step), select(by_taps, step, fine), !dilated || fine * a.fine.value == rest};
}

gpu::LoweredKernel make_gpu_kernel(const Halide::GeneratorContext &context, const GpuVariant &variant,
                                   const std::string &symbol) {
    GpuIo io(variant);
    if (variant.pools()) {
        variant.form == GpuForm::Team ? pool_in_teams(io) : pool_windows(io);
    } else {
        variant.op == Op::Unpool ? unpool(io) : convert_indices(io);
    }
    return gpu::lower(io.result, context.target(), io.scalars, symbol, io.choices);
}

}  // namespace pooltune::internal::general
