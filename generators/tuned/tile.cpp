// Coordinates, reads and borders. The loops are in tile_loops.cpp, prefetches in tile_prefetch.cpp, and the limits of
// axes that vary in tile_varying.cpp.
#include "generators/tuned/tile.h"

#include "generators/tuned/promote.h"

namespace pooltune::internal {

using Halide::Expr;

namespace {

// Unlike select, this becomes a masked load, which touches nothing outside. Most vectors are proved to need none.
Expr load_if(const Expr &inside, const Expr &value, const Expr &outside) {
    using Halide::Internal::Call;
    const Expr masked = Call::make(value.type(), Call::if_then_else, {inside, value}, Call::PureIntrinsic);
    return select(inside, masked, Halide::cast(value.type(), outside));
}

}  // namespace

Tile::Tile(const KernelIo &io) : io_(io), tiling_(io.spec, io.schedule) {
    for (int axis = tiling_.packed; axis < pooled_rank(io.spec.view); axis++) {
        free_axes_.push_back(axis);
        args_.push_back(cell_[axis]);
    }
    for (int axis = 0; axis <= channel_axis; axis++) {
        if (tiling_.cuts[axis].is_whole()) continue;
        cut_axes_.push_back(axis);
        args_.push_back(tile_[axis]);
    }
    args_.push_back(item_);
}

Expr Tile::coordinate(const Box &box, int axis) const {
    if (axis >= pooled_rank(io_.spec.view)) return 0;
    if (!is_packed(axis)) return cell_[axis];
    const Expr steps = lane_quotient(run_, tiling_.pitch(box, axis));
    return (is_packed(axis + 1) ? lane_remainder(steps, box[axis].size()) : steps) + constant(box[axis].begin);
}

Expr Tile::channel() const {
    return tiling_.packed == 0 ? run_ : lane_remainder(run_, io_.spec.view.inner);
}

Expr Tile::origin(int axis) const {
    const Cut &cut = tiling_.cuts[axis];
    if (cut.varies) return is_backward(io_.spec.pass) ? first_cell(axis) : first_output(axis);
    return cut.is_whole() ? Expr(0) : min(tile_[axis] * constant(cut.tile), constant(cut.last_origin()));
}

Expr Tile::source_origin(int axis) const {
    const Cut &cut = tiling_.cuts[axis];
    if (cut.is_whole()) return 0;
    if (cut.varies) return is_backward(io_.spec.pass) ? first_output(axis) : first_cell(axis);
    const auto scaled = [&](int64_t cells) {
        return constant(is_backward(io_.spec.pass) ? cells / window(axis).stride : cells * window(axis).stride);
    };
    return min(tile_[axis] * scaled(cut.tile), scaled(cut.last_origin()));
}

Expr Tile::source_extent(int axis) const {
    return is_backward(io_.spec.pass) ? io_.axes[axis].outputs : io_.axes[axis].length;
}

Expr Tile::result_extent(int axis) const {
    return is_backward(io_.spec.pass) ? io_.axes[axis].length : io_.axes[axis].outputs;
}

Expr Tile::usually(int axis, const Expr &value) const {
    return io_.schedule.borders == Borders::Peeled && axis == cut_axes_.front() ? Halide::likely(value) : value;
}

Field Tile::define(const std::string &name, const Box &box, const Halide::Tuple &values) const {
    const VectorRun run = vectors(box);
    const Expr place = run.first_of(vector_) + io_.held_in(run.value_in(lane_));
    std::vector<Expr> in_lanes;
    for (const Expr &value : values.as_vector()) {
        in_lanes.push_back(Halide::Internal::graph_substitute(run_.name(), place, value));
    }
    Field field{Halide::Func(name), box};
    field.func(with_rest({lane_, vector_})) = Halide::Tuple(in_lanes);
    return field;
}

Field Tile::define_in_tensor(const std::string &name, const Halide::Tuple &values) const {
    Field field{Halide::Func(name), tiling_.source, Field::Home::Tensor};
    field.func(with_rest({run_})) = values;
    return field;
}

std::vector<Expr> Tile::with_rest(std::vector<Expr> first) const {
    first.insert(first.end(), args_.begin(), args_.end());
    return first;
}

VectorRun Tile::vectors(const Box &box) const {
    const bool pooled = box[0] == tiling_.result[0];
    return {tiling_.run(box), io_.schedule.vector_width, pooled ? weave(io_.spec, io_.schedule) : 1};
}

Halide::FuncRef Tile::read(const Field &field, const Box &box, const Place &place) const {
    const auto in_box = [&](int axis, const Expr &cell) {
        return clamp(cell, constant(field.box[axis].begin), constant(field.box[axis].end - 1));
    };
    std::vector<Expr> at = with_rest({run_});
    const bool moves_in_run =
        std::any_of(place.begin(), place.begin() + tiling_.packed, [](auto &e) { return e.defined(); });
    if (moves_in_run && field.home != Field::Home::Tensor) at[0] = channel();
    for (int axis = 0; axis < tiling_.packed && moves_in_run; axis++) {
        const Expr cell = place[axis].defined() ? place[axis] : coordinate(box, axis);
        const Expr first = constant(field.box[axis].begin);
        // for_taps() leaves a field in its tensor only if all lanes move alike, which keeps the load dense.
        const Expr steps =
            field.home == Field::Home::Tensor
                ? Halide::Internal::simplify(cell - coordinate(box, axis)) + constant(box[axis].begin) - first
                : in_box(axis, cell) - first;
        at[0] += steps * constant(tiling_.pitch(field.box, axis));
    }
    for (size_t i = 0; i < free_axes_.size(); i++) {
        const int axis = free_axes_[i];
        if (place[axis].defined()) at[1 + i] = tiling_.cuts[axis].is_whole() ? in_box(axis, place[axis]) : place[axis];
    }
    if (field.home == Field::Home::Tensor) return field.func(at);
    const auto slot = moves_in_run ? vectors(field.box).slot_of(at[0]) : std::array<Expr, 2>{lane_, vector_};
    at[0] = slot[1];
    at.insert(at.begin(), slot[0]);
    return field.func(at);
}

Expr Tile::tensor_index(const Expr &in_run, const Place &cells, const Expr &item, bool of_source) const {
    Expr index = in_run;
    Expr pitch = constant(io_.spec.view.inner);
    for (int axis = 0; axis < max_rank; axis++) {
        if (cells[axis].defined()) index += cells[axis] * pitch;
        pitch = Halide::Internal::simplify(pitch * (of_source ? source_extent(axis) : result_extent(axis)));
    }
    return index + item * pitch;
}

Expr Tile::run_start(bool of_source) const {
    if (tiling_.packed == 0) return origin(channel_axis);
    const int last = tiling_.packed - 1;
    if (!of_source) return origin(last) * constant(tiling_.pitch(tiling_.result, last));
    return (source_origin(last) + constant(tiling_.source[last].begin)) * constant(tiling_.pitch(tiling_.source, last));
}

Expr Tile::load(const Halide::ImageParam &tensor, const Expr &outside) const {
    Place cells;
    for (const int axis : free_axes_) {
        cells[axis] = cell_[axis] + source_origin(axis);
        if (tiling_.cuts[axis].is_whole()) continue;
        if (tiling_.cuts[axis].varies) {
            const auto [begin, end] = real_sources(axis);
            cells[axis] = clamp(usually(axis, cell_[axis]), begin, end - 1) + source_origin(axis);
        } else {
            cells[axis] = clamp(usually(axis, cells[axis]), 0, source_extent(axis) - 1);
        }
    }
    const Expr item = io_.schedule.group > 1 ? min(item_, io_.items - 1) : item_;
    const Expr in_run = run_ + run_start(true);
    Expr value = tensor(tensor_index(in_run, cells, item, true));
    if (tiling_.packed == 0) return value;

    const int last = tiling_.packed - 1;
    const int64_t pitch = tiling_.pitch(tiling_.source, last);

    Expr inside = in_run >= 0 && in_run < source_extent(last) * constant(pitch);
    if (tiling_.cuts[last].varies) {
        const auto [begin, end] = real_sources(last);
        const Expr in_tile = run_ + constant(tiling_.source[last].begin * pitch);
        inside = in_tile >= begin * constant(pitch) && in_tile < end * constant(pitch);
    }
    if (!tiling_.cuts[last].is_whole()) inside = usually(last, inside);
    return load_if(inside, value, outside);
}

Expr Tile::load_cell(const Halide::ImageParam &tensor, const Expr &in_run, Place cells) const {
    for (int axis = 0; axis < max_rank; axis++) {
        if (cells[axis].defined()) cells[axis] = clamp(usually(axis, cells[axis]), 0, result_extent(axis) - 1);
    }
    Expr value = tensor(tensor_index(in_run, cells, item_, false));
    if (tiling_.packed == 0) return value;
    const Expr inside = in_run >= 0 && in_run < result_extent(0) * constant(io_.spec.view.inner);
    const Expr all_ones = Halide::Internal::make_const(Halide::Int(tensor.type().bits()), -1);
    return load_if(usually(0, inside), value, Halide::reinterpret(tensor.type(), all_ones));
}

std::optional<Tile::Border> Tile::border(const Field &field, int axis, const Expr &cell) const {
    if (axis >= pooled_rank(io_.spec.view)) return std::nullopt;
    const bool whole = tiling_.cuts[axis].is_whole();
    if (axis == tiling_.packed - 1 && (!whole || field.home == Field::Home::Tensor)) return std::nullopt;
    if (tiling_.cuts[axis].varies) {
        const auto [begin, end] = real_sources(axis);
        return Border{usually(axis, cell >= begin && cell < end), clamp(usually(axis, cell), begin, end - 1)};
    }
    const Expr offset = source_origin(axis);
    const Expr first = constant(whole ? field.box[axis].begin : 0);
    const Expr last = whole ? constant(field.box[axis].end - 1) : source_extent(axis) - 1;
    const Expr at = cell + offset;
    if (whole) return Border{at >= first && at <= last, clamp(at, first, last)};
    return Border{usually(axis, at >= first && at <= last), clamp(usually(axis, at), first, last) - offset};
}

Field Tile::hold(const Field &field) {
    Field held = define(held_name(field.func.name()), field.box, as_tuple(read(field, field.box)));
    held.home = Field::Home::Registers;
    hold(held.func, field.box);
    return held;
}

Field Tile::for_taps(const Field &field, int axis, int64_t stride, const Box &box) {
    if (field.home == Field::Home::Registers || field.home == Field::Home::Scratch) return field;
    if (!is_packed(axis)) {  // A held field is unrolled over any cells that no tap reads, too.
        const auto has_holes = [&](int free) {
            return window(free).adaptive || window(free).dilation > 1 || window(free).stride > window(free).kernel;
        };
        return std::ranges::any_of(free_axes_, has_holes) ? field : hold(field);
    }
    if (field.home == Field::Home::Nowhere && doubles_in_scratch(io_.spec, io_.schedule)) return spill(field);
    const bool lanes_move_alike = stride == 1 && (!is_packed(axis + 1) || box[axis].size() == field.box[axis].size());
    return field.home == Field::Home::Tensor && lanes_move_alike ? field : hold(field);
}

std::vector<Field> Tile::deinterleave(const Field &field, int stride, int64_t shift, const Box &box) {
    const VectorRun run = vectors(box);
    const Halide::Var part("part");
    const Expr first = run.first_of(vector_) * stride + constant(shift - field.box[0].begin);
    Halide::Func cells(held_name("cells"));
    cells(with_rest({lane_, part, vector_})) = field.func(with_rest({first + part * run.lanes + lane_}));
    hold(cells.bound(part, 0, stride).unroll(part), field.box);
    std::vector<Field> phases;
    for (int phase = 0; phase < stride; phase++) {
        const auto [lane, in_part] =
            VectorRun{int64_t{run.lanes} * stride, run.lanes}.slot_of(run.value_in(lane_) * stride + phase);
        phases.push_back(define("phase", box, as_tuple(cells(with_rest({lane, in_part, vector_})))));
    }
    return phases;
}

}  // namespace pooltune::internal
