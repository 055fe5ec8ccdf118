// Where a tile's stages are computed and stored, and the loops over tiles.
#include <utility>

#include "generators/tuned/promote.h"
#include "generators/tuned/tile.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

// Reduction variables cannot be reordered, so a nest is listed innermost first and only then given its variables.
class Nest {
public:
    int add(const Expr &begin, const Expr &extent) {
        loops_.emplace_back(begin, extent);
        return static_cast<int>(loops_.size()) - 1;
    }
    int add(int64_t extent) { return add(0, constant(extent)); }
    Halide::RDom domain() const { return {loops_, "loop"}; }

private:
    Halide::Region loops_;
};

}  // namespace

void Tile::hold(Halide::Func func, const Box &box) {
    func.store_in(Halide::MemoryType::Register).bound(lane_, 0, io_.schedule.vector_width);
    io_.vectorize(func.unroll(vector_), lane_);
    for (const int axis : free_axes_) {
        func.unroll(cell_[axis]);
        // Halide would leave out the rows that a ragged tile does not store, and then indices are not constant.
        if (io_.schedule.algorithm == Algorithm::Separable && tiling_.cuts[axis].is_ragged())
            func.bound(cell_[axis], constant(box[axis].begin), constant(box[axis].size()));
    }
    held_.push_back(func);
}

void Tile::compute_held_at(const Halide::LoopLevel &level) {
    for (Halide::Func &func : std::exchange(held_, {})) func.compute_at(level);
}

Field Tile::stage(Field field, const Unrolled &unrolled) {
    const Halide::Var once("once");
    const VectorRun run = vectors(field.box);
    Halide::Func func = field.func;
    // Register is Halide's name for a plain stack array. Stack would go to the heap above 16 KB.
    func.compute_at(each_tile_).store_in(Halide::MemoryType::Register);
    func.bound(lane_, 0, run.lanes).bound(vector_, 0, run.vectors());
    func.split(item_, item_, once, 1);
    std::vector<Halide::VarOrRVar> inner{lane_}, outer{once};
    (unrolled.run ? inner : outer).emplace_back(vector_);
    for (const int axis : free_axes_) {
        func.bound(cell_[axis], constant(field.box[axis].begin), constant(field.box[axis].size()));
        (unrolled.axes[axis] ? inner : outer).emplace_back(cell_[axis]);
    }
    for (size_t i = 1; i < inner.size(); i++) func.unroll(inner[i]);
    inner.insert(inner.end(), outer.begin(), outer.end());
    io_.vectorize(func.reorder(inner), lane_);
    compute_held_at({func, once});
    field.home = Field::Home::Scratch;
    return field;
}

Field Tile::spill(const Field &field) {
    const VectorRun run = vectors(field.box);
    const Halide::RDom r({{0, run.lanes}, {0, run.vectors()}}, "spill");
    std::vector<Expr> undefined;
    for (const Halide::Type &type : field.func.types()) undefined.push_back(Halide::undef(type));
    Halide::Func line("line");
    line(with_rest({run_})) = Halide::Tuple(undefined);
    line(with_rest({run.first_of(r.y) + r.x})) = as_tuple(field.func(with_rest({r.x, r.y})));
    line.compute_at(each_tile_).store_in(Halide::MemoryType::Register);
    line.update().allow_race_conditions().vectorize(r.x);
    compute_held_at({line, r.y});
    return {line, field.box, Field::Home::Tensor};
}

Halide::Range Tile::tiles_to_run(int axis) const {
    const Cut &cut = tiling_.cuts[axis];
    if (cut.varies) return varying_tiles(axis);
    const Expr count = constant(cut.count());
    if (axis != tiling_.split_axis) return {0, count};
    const Expr begin = clamp(io_.part_begin, 0, count - 1);
    return {begin, io_.end_tile(tiling_.parts, cut.count()) - begin};
}

Expr Tile::is_in_result(int axis, const Expr &place, int64_t pitch) const {
    const Cut &cut = tiling_.cuts[axis];
    if (!cut.varies) return origin(axis) * constant(pitch) + place < constant(cut.extent * pitch);
    const auto [begin, end] = real_cells(axis);  // Only backward is ragged.
    const Expr before_end = place < end * constant(pitch);
    return window(axis).varies == Varies::LengthAndPad ? place >= begin * constant(pitch) && before_end : before_end;
}

void Tile::store(const Field &field, const Unrolled &unrolled) {
    const VectorRun run = vectors(field.box);
    const int group = std::max(io_.schedule.group, 1);
    Nest nest;
    const int lane = nest.add(std::min<int64_t>(run.lanes, run.length));
    int vector = 0;
    int once = 0;
    std::array<int, max_rank> cell{};
    for (const bool inner : {true, false}) {
        if (!inner) once = nest.add(1);
        if (unrolled.run == inner && !unrolled.run_outermost) vector = nest.add(run.vectors());
        for (const int axis : free_axes_) {
            if (unrolled.axes[axis] == inner) cell[axis] = nest.add(field.box[axis].size());
        }
        if (unrolled.run == inner && unrolled.run_outermost) vector = nest.add(run.vectors());
    }
    const int member = nest.add(group);
    const int each_tile = nest.add(1);
    std::array<int, max_rank + 1> tile{};
    for (const int axis : cut_axes_) {
        const Halide::Range tiles = tiles_to_run(axis);
        tile[axis] = nest.add(tiles.min, tiles.extent);
    }
    const int groups = nest.add(0, (io_.items + group - 1) / group);
    Halide::RDom r = nest.domain();

    // The store is written in the tile's own variables, which then give way to the loops'.
    std::map<std::string, Expr> loops{
        {lane_.name(), r[lane]}, {vector_.name(), r[vector]}, {item_.name(), r[groups] * group + r[member]}};
    for (const int axis : free_axes_) loops[cell_[axis].name()] = r[cell[axis]];
    for (const int axis : cut_axes_) loops[tile_[axis].name()] = r[tile[axis]];
    const auto in_loops = [&](const Expr &e) { return Halide::Internal::substitute(loops, e); };

    if (group > 1) r.where(in_loops(item_ < io_.items));
    Place cells;
    for (const int axis : free_axes_) {
        cells[axis] = origin(axis) + cell_[axis];
        if (tiling_.cuts[axis].is_ragged()) r.where(in_loops(is_in_result(axis, cell_[axis], 1)));
    }
    const Expr along = run_start(false) + run.first_of(vector_) + io_.held_in(lane_);
    const int last = tiling_.packed - 1;
    const bool is_ragged = last >= 0 && tiling_.cuts[last].is_ragged();
    if (is_ragged) r.where(in_loops(is_in_result(last, run.first_of(vector_) + lane_, tiling_.pitch(field.box, last))));

    // A masked store would mask all that its value does, and turn shuffles and prefetches into branches.
    Halide::Tuple values = prefetching(field.func(with_rest({lane_, vector_})), vector_);
    const bool masks_vary = is_ragged && tiling_.cuts[last].varies;
    if (run.weave > 1 || masks_vary || ((run.length < run.lanes || is_ragged) && unrolled.run)) {
        Halide::Func finished(held_name("result"));
        finished(with_rest({lane_, vector_})) = values;
        hold(finished, field.box);
        values = Partial(finished(with_rest({run.lane_of(lane_), vector_}))).tuple();
    }
    for (size_t i = 0; i < values.size(); i++) values[i] = in_loops(values[i]);
    Halide::Func result = io_.result;
    result(in_loops(tensor_index(along, cells, item_, false))) = values;

    const Halide::RVar whole_vector("whole_vector"), lanes("lanes");
    Halide::Stage update = result.update();
    update.allow_race_conditions().split(r[lane], whole_vector, lanes, run.lanes, Halide::TailStrategy::GuardWithIf);
    io_.vectorize(update, lanes);
    for (int loop = lane + 1; loop < once; loop++) update.unroll(r[loop]);
    compute_held_at({result, r[once]});
    each_tile_.set({result, r[each_tile]});
}

}  // namespace pooltune::internal
