#include "generators/general/gpu_planes.h"

namespace pooltune::internal::general {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;
using Halide::Var;
using Halide::Internal::substitute;

void compute_in(const GpuPlanes::Loop &loop, Func func) {
    func.compute_at(loop.level).store_in(Halide::MemoryType::Register);
    for (const Var &var : loop.vars) func.bound_extent(var, 1);
}

}  // namespace

// Threads past the end compute some other result, and do not store it.
GpuPlanes::GpuPlanes(GpuIo &io) : io_(io) {
    place_ = io.locate(min(task_, io.p.tasks - 1), select(io.choices.dense, gpu_planes, 1), Halide::cast<bool>(0),
                       [&](const Expr &number) { return keep(thread_, number); });
    first_plane_ = keep(thread_, select(io.p.planes_are_channels != 0, place_.channel, place_.item));
}

GpuPlanes::Loop GpuPlanes::inside(const Loop &outer) {
    Loop loop{{Var(), Var(), Var()}, {}};
    loop.vars.insert(loop.vars.end(), outer.vars.begin(), outer.vars.end());
    return loop;
}

std::vector<Var> GpuPlanes::with_plane(const Loop &loop) const {
    std::vector<Var> vars = loop.vars;
    vars.insert(vars.begin(), plane_);
    return vars;
}

Expr GpuPlanes::has_plane() const {
    return io_.choices.dense || gpu::below(first_plane_ + plane_ * io_.p.spacing, io_.p.planes);
}

Expr GpuPlanes::plane_offset(const Expr &spacing) const {
    return select(has_plane(), plane_ * spacing, 0);
}

Expr GpuPlanes::plane_number() const {
    const GpuParameters<Expr> &p = io_.p;
    const Expr spacing = p.spacing * select(p.planes_are_channels != 0, 1, p.inner);
    return p.first_plane + Halide::cast<int64_t>(place_.item * p.inner + place_.channel + plane_offset(spacing));
}

Expr GpuPlanes::keep(const Loop &loop, const Expr &number) const {
    Func kept("kept");
    kept(loop.vars) = number;
    compute_in(loop, kept);
    return kept(loop.vars);
}

Func GpuPlanes::hold(const Loop &loop, const Halide::Tuple &values) const {
    Func held("held");
    held(with_plane(loop)) = values;
    compute_in(loop, held);
    return held.bound(plane_, 0, gpu_planes);
}

Expr GpuPlanes::keep_each(const Loop &loop, const Expr &number) const {
    return hold(loop, Halide::Tuple(number)).unroll(plane_)(with_plane(loop));
}

Expr GpuPlanes::any(const Expr &condition) const {
    Expr found = Halide::cast<bool>(0);
    for (int plane = 0; plane < gpu_planes; plane++) found = found || substitute(plane_.name(), plane, condition);
    return found;
}

Expr GpuPlanes::origin(const GpuSide<Expr> &side) {
    Expr &known = origins_[&side];
    if (!known.defined())
        known = keep_each(thread_, place_.item * side.item + place_.channel + plane_offset(side.plane));
    return known;
}

Expr GpuPlanes::load(const Loop &loop, const GpuTensor &tensor, const GpuPoint &cell) {
    return hold(loop, Halide::Tuple(tensor(origin(*tensor.side), cell))).vectorize(plane_)(with_plane(loop));
}

Partial GpuPlanes::reduce(const Loop &outer, Loop &loop, const GpuPoint &counts, const gpu::Running &running,
                          const Partial &next, const Expr &first_position) const {
    const RDom r = gpu::counted_loops({counts.begin(), counts.end()});
    std::map<std::string, Expr> steps;
    for (int axis = 0; axis < max_rank; axis++) steps[loop.vars[axis].name()] = r[axis];
    const Partial taken(substitute(steps, next.value),
                        next.position.defined() ? substitute(steps, next.position) : Expr());
    const std::vector<Var> args = with_plane(outer);
    Func state = hold(outer, running.start(first_position)).unroll(plane_);
    state(args) = running.absorb(state(args), taken);
    state.update().reorder(plane_, r[0], r[1], r[2]).unroll(plane_).never_partition_all();
    loop.level.set({state, r[0]});
    return running.result(state(args));
}

RDom GpuPlanes::domain() {
    RDom r({{0, gpu_planes}, {0, gpu_block_threads}, {0, (io_.p.tasks - 1) / gpu_block_threads + 1}});
    r.where(here(r, gpu::below(task_, io_.p.tasks)));
    thread_.level.set({io_.result, r[1]});
    return r;
}

Expr GpuPlanes::here(const RDom &r, const Expr &e) const {
    return substitute({{plane_.name(), r[0]}, {task_.name(), r[2] * gpu_block_threads + r[1]}}, e);
}

void GpuPlanes::store(const GpuSide<Expr> &side, const Halide::Tuple &values, const Expr &condition) {
    const Expr index = keep_each(thread_, place_.result + plane_offset(side.plane));
    const Func finished = hold(thread_, values).unroll(plane_);
    RDom r = domain();
    if (condition.defined()) r.where(here(r, keep_each(thread_, condition)));
    io_.result(gpu::element(here(r, index), 1, 0)) = finished(r[0], here(r, task_));
    Halide::Stage stage = gpu::store_from_threads(io_.result, r, condition.defined() ? 1 : gpu_planes, 0, 1);
    if (condition.defined()) stage.unroll(r[0]);
    stage.gpu_blocks(r[2]);
}

// Lowering turns the addition into a maximum.
void GpuPlanes::raise(const Expr &index, const Expr &value, const Expr &condition) {
    RDom r = domain();
    r.where(here(r, keep_each(thread_, has_plane() && condition)));
    io_.result(gpu::element(here(r, keep_each(thread_, index)), 1, 0)) += here(r, value);
    gpu::store_from_threads(io_.result, r, 1, 0, 1).atomic(true).unroll(r[0]).gpu_blocks(r[2]);
}

}  // namespace pooltune::internal::general
