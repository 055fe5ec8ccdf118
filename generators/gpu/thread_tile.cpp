#include "generators/gpu/thread_tile.h"

#include "generators/gpu/indexing.h"

namespace pooltune::internal::gpu {

using Halide::Expr;
using Halide::Func;
using Halide::Tuple;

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

Expr ThreadTile::own_vector(const Array &array, const std::function<Expr(int)> &place, int width) const {
    Point cell;
    for (int axis = 0; axis < axes; axis++)
        cell[axis] = place(axis) + (axis == item_axis ? Expr(0) : cell_[axis] * (axis == along_ ? width : 1));
    return vector_at(array, cell, width, true);
}

Tuple ThreadTile::hold_vectors(const Tuple &lanes, Ranges box, int width, const Halide::LoopLevel &level,
                               bool one_row) const {
    const auto with_lane = [](std::vector<Expr> indices, const Expr &first) {
        indices.insert(indices.begin(), first);
        return indices;
    };
    Func loaded("loaded");
    loaded(with_lane(at(), lane_)) = lanes;
    box[along_] = {box[along_].begin / width, box[along_].end / width};
    hold(loaded, box, level, one_row);
    vectorize_lanes(loaded, lane_, width);
    return Partial(loaded(with_lane(at(along_, cell_[along_] / width), cell_[along_] % width))).tuple();
}

Partial ThreadTile::load(const Halide::LoopLevel &level, bool one_row) const {
    const int width = step_.load_width;
    const Expr vector = own_vector(
        route_.from, [&](int axis) { return source_place(axis); }, width);
    const auto read = [&](const Halide::ImageParam &tensor) {
        align(tensor, width);
        return tensor(element(vector, width, lane_));
    };
    const Op op = io_.spec.view.op;
    const Pass pass = io_.spec.pass;
    const Partial lanes =
        route_.from.shared
            ? Partial((*route_.from.shared)(vector * width + lane_, block_))
            : Partial(read(io_.source), sends_by_tap(io_.spec) ? read(reads_xy(op, pass) ? io_.y : io_.saved) : Expr());
    const Tuple held = hold_vectors(lanes.tuple(), step_.source, width, level, one_row);
    return {held[0], held.size() > 1 ? held[1] : Expr()};
}

Func ThreadTile::load_inputs() const {
    const int width = step_.store_width;
    const Expr vector = own_vector(
        route_.to, [&](int axis) { return result_place(axis); }, width);
    align(io_.x, width);
    Func inputs("inputs");
    inputs(at()) = hold_vectors(Tuple(io_.x(element(vector, width, lane_))), step_.inputs, width, each_thread_, false);
    return inputs;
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
        cell[axis] = result_place(axis) + offset;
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
