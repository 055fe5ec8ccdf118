#include "generators/gpu/thread_tile.h"

#include "generators/gpu/indexing.h"

namespace pooltune::internal::gpu {

using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::Tuple;
using Halide::Var;

Point unravel(Expr number, const Extents &counts) {
    Point place;
    for (const int axis : memory_order) {
        const Divider count{constant(axis == item_axis ? 1 : counts[axis])};
        place[axis] = axis == item_axis ? number : count.remainder(number);
        number = count.quotient(number);
    }
    return place;
}

ThreadTile::ThreadTile(const KernelIo &io, const Step &step, const Route &route)
    : io_(io), step_(step), route_(route), along_(io.schedule.lanes == Lanes::Rows ? 0 : channel_axis) {
    Extents counts{};
    for (int axis = 0; axis < axes; axis++) counts[axis] = step.count(axis);
    place_ = unravel(thread_, counts);
}

std::vector<Expr> ThreadTile::at(int axis, const Expr &cell) const {
    std::vector<Expr> indices{cell_[channel_axis], cell_[0], cell_[1], cell_[2], thread_, block_};
    if (cell.defined()) indices[(axis + 1) % tile_axes] = cell;
    return indices;
}

Ranges ThreadTile::box() const {
    Ranges box;
    for (int axis = 0; axis < axes; axis++) box[axis] = {0, step_.tile[axis]};
    return box;
}

Expr ThreadTile::source_place(int axis) const {
    if (!is_apart(axis)) return place_[axis] * constant(step_.advance[axis]);
    const Window &w = io_.spec.view.windows[axis];
    return Divider{constant(w.stride)}.quotient(place_[axis] + constant(w.pad_begin));
}

Expr ThreadTile::distance(int axis, const Expr &output) const {
    const Window &w = io_.spec.view.windows[axis];
    const Expr pad = constant(w.pad_begin);
    const Expr cell = is_apart(axis) ? Divider{constant(w.stride)}.remainder(place_[axis] + pad) : cell_[axis] + pad;
    return cell - output * constant(w.stride);
}

Expr ThreadTile::vector_at(const Array &array, const Point &cell, int width, bool clamped) const {
    Expr vector = 0;
    int64_t pitch = 1;
    for (const int axis : memory_order) {
        const int lanes = axis == along_ ? width : 1;
        const int64_t extent = array.extents[axis] / lanes;
        const Expr last = axis == item_axis && !array.shared ? io_.items - 1 : constant(extent - 1);
        const Expr index = (array.origin[axis] + cell[axis]) / lanes;
        vector += (clamped ? clamp(index, 0, last) : index) * constant(pitch);
        pitch *= extent;
    }
    return array.shared ? unsafe_promise_clamped(vector, 0, constant(pitch - 1)) : vector;
}

void ThreadTile::hold(Func func, const Ranges &box, const Halide::LoopLevel &level, bool one_row) const {
    func.compute_at(level).store_in(Halide::MemoryType::Register);
    for (int axis = 0; axis < tile_axes; axis++) {
        if (one_row && (axis == 1 || axis == 2)) continue;
        func.bound(cell_[axis], constant(box[axis].begin), constant(box[axis].size())).unroll(cell_[axis]);
    }
}

Partial ThreadTile::load(const Halide::LoopLevel &level, bool one_row) const {
    const int width = step_.load_width;
    const Var lane("lane");
    Point cell;
    for (int axis = 0; axis < axes; axis++) {
        const Expr offset = axis == item_axis ? Expr(0) : cell_[axis] * (axis == along_ ? width : 1);
        cell[axis] = source_place(axis) + offset;
    }
    const Expr vector = vector_at(route_.from, cell, width, true);
    const auto with_lane = [](std::vector<Expr> indices, const Expr &first) {
        indices.insert(indices.begin(), first);
        return indices;
    };
    Func loaded("loaded");
    Halide::FuncRef defined = loaded(with_lane(at(), lane));
    if (route_.from.shared) {
        defined = (*route_.from.shared)(vector * width + lane, block_);
    } else {
        const Expr index = element(vector, width, lane);
        const bool positions = io_.spec.view.op == Op::Max && io_.spec.pass == Pass::Backward;
        defined = positions ? Tuple(io_.source(index), io_.saved(index)) : Tuple(io_.source(index));
        align(io_.source, width);
        align(io_.saved, positions ? width : 1);
    }
    Ranges vectors = step_.source;
    vectors[along_] = {vectors[along_].begin / width, vectors[along_].end / width};
    hold(loaded, vectors, level, one_row);
    loaded.bound(lane, 0, width);
    if (width > 1) loaded.vectorize(lane);
    Partial value = loaded(with_lane(at(along_, cell_[along_] / width), cell_[along_] % width));
    if (value.position.defined()) value.position = cast<int>(value.position);
    return value;
}

Halide::LoopLevel ThreadTile::store(const Func &finished, const Expr &blocks) {
    const Array &to = route_.to;
    const int width = step_.store_width;
    const int threads = io_.schedule.block_threads;
    const bool one_step = io_.schedule.algorithm == Algorithm::Separable;
    Halide::Region domain{{0, width}};
    for (int i = 0; i < tile_axes; i++)
        domain.emplace_back(0, constant(step_.tile[memory_order[i]] / (memory_order[i] == along_ ? width : 1)));
    constexpr int round_index = tile_axes + 1, thread_index = round_index + 1, block_index = thread_index + 1;
    domain.emplace_back(0, constant(one_step ? 1 : ceil_div(step_.threads(), threads)));
    domain.emplace_back(0, threads);
    if (!to.shared) domain.emplace_back(0, blocks);
    Halide::RDom r(domain);

    const Expr block = to.shared ? Expr(block_) : Expr(r[block_index]);
    const Expr thread = (one_step ? block : r[round_index]) * threads + r[thread_index];
    const auto here = [&](const Expr &e) {
        return Halide::Internal::substitute({{thread_.name(), thread}, {block_.name(), block}}, e);
    };
    Point cell;
    std::vector<Expr> held;
    for (int i = 0; i < axes; i++) {
        const int axis = memory_order[i];
        const Expr offset = axis == item_axis ? Expr(0) : r[i + 1] * (axis == along_ ? width : 1);
        cell[axis] = place_[axis] * constant(step_.tile[axis]) + offset;
        const int64_t region = step_.region[axis];
        if (axis == item_axis ? !one_step : region % step_.tile[axis] != 0)
            r.where(here(below(cell[axis], constant(region))));
        if (!to.shared && (axis == item_axis || to.extents[axis] % region != 0)) {
            r.where(
                here(below(to.origin[axis] + cell[axis], axis == item_axis ? io_.items : constant(to.extents[axis]))));
        }
        if (axis != item_axis) held.push_back(axis == along_ ? offset + r[0] : offset);
    }
    held.insert(held.end(), {thread, block});
    const Expr index = element(here(vector_at(to, cell, width, false)), width, r[0]);

    Func func = to.shared.value_or(io_.result);
    (to.shared ? func(index, block_) : func(index)) = finished(held);
    Halide::Stage stage = store_from_threads(func, r, width, tile_axes, thread_index);
    each_thread_.set({func, r[round_index]});
    if (to.shared) return {};
    stage.gpu_blocks(r[block_index]);
    align(func, width);
    return {func, r[block_index]};
}

}  // namespace pooltune::internal::gpu
