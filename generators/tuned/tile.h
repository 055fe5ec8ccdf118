// One tile of the result, and the loops that repeat it. Algorithms are written against a tile, in coordinates counted
// from its origin, and do not know which axes the lanes run along.
#pragma once

#include <optional>

#include "generators/tuned/kernel_io.h"
#include "generators/tuned/registers.h"
#include "schedules/tiling.h"

namespace pooltune::internal {

// One stage's values over `box`. The Func is indexed by lane and vector of the run, then by the other axes, then by
// tile. A field at home in a tensor can be read anywhere, so it has the place in the run instead of those two.
struct Field {
    Halide::Func func;
    Box box;
    enum class Home { Tensor, Nowhere, Registers, Scratch } home = Home::Nowhere;
};

inline Halide::Tuple as_tuple(const Halide::FuncRef &values) {
    return values.size() == 1 ? Halide::Tuple(Halide::Expr(values)) : Halide::Tuple(values);
}

// A place along some axes. Along the others, it is the point being defined.
using Place = std::array<Halide::Expr, max_rank>;

inline Place place_along(int axis, const Halide::Expr &cell) {
    Place place;
    place[axis] = cell;
    return place;
}

// What one iteration of a stage's innermost loop computes: a vector of the run or all of it, and likewise for each
// axis.
struct Unrolled {
    bool run = false;
    std::array<bool, max_rank> axes{};
    bool run_outermost = false;  // For when neighbouring rows share more work than neighbouring vectors do.
};

class Tile {
public:
    explicit Tile(const KernelIo &io);

    const KernelIo &io() const { return io_; }
    const Tiling &tiling() const { return tiling_; }
    const Window &window(int axis) const { return io_.spec.view.windows[axis]; }
    bool is_packed(int axis) const { return axis < tiling_.packed; }

    // The point being defined, in a field over `box`.
    Halide::Expr coordinate(const Box &box, int axis) const;
    Halide::Expr channel() const;
    // Where this tile's coordinates start, in the result or in the source.
    Halide::Expr origin(int axis) const;
    Halide::Expr source_origin(int axis) const;
    // Where the run starts along its last axis, in elements.
    Halide::Expr run_start(bool of_source) const;

    Field define(const std::string &name, const Box &box, const Halide::Tuple &values) const;
    // For values of the source box that are cheap enough to load again for each use.
    Field define_in_tensor(const std::string &name, const Halide::Tuple &values) const;
    // `field` at `place`, as seen from the point being defined in a field over `box`.
    Halide::FuncRef read(const Field &field, const Box &box, const Place &place = {}) const;

    // The point being defined in a source tensor. Outside the tensor it is `outside` along the run's last axis, and
    // the nearest real cell along others.
    Halide::Expr load(const Halide::ImageParam &tensor, const Halide::Expr &outside) const;
    // A tensor shaped as x, at `in_run` along the run's axes and at `cells` along the others. These count from the
    // item's start. Outside the tensor it is NaN along the run, and the nearest real cell along other axes.
    Halide::Expr load_cell(const Halide::ImageParam &tensor, const Halide::Expr &in_run, Place cells) const;
    // Whether `field` has a real value at `cell`, and the nearest cell where it has. Nothing, if load() has filled in.
    struct Border {
        Halide::Expr inside, nearest;
    };
    std::optional<Border> border(const Field &field, int axis, const Halide::Expr &cell) const;
    // Along an axis that varies, the cells of the input or its gradient that exist, counted from this tile's first.
    struct Limits {
        Halide::Expr begin, end;
    };
    Limits real_cells(int axis) const;
    // Marks the usual case of a test on `axis`, so that peeled borders take the test out of the other tiles.
    Halide::Expr usually(int axis, const Halide::Expr &value) const;

    // The same values, computed once however often they are read.
    Field hold(const Field &field);
    // `field`, ready to be read along `axis` at `stride` by a field over `box`. Uneven steps have stride 0.
    Field for_taps(const Field &field, int axis, int64_t stride, const Box &box);
    // For each phase of the stride, a field over `box` with the cell `output * stride + shift + phase` of a tensor's
    // rows. Each vector loads its own cells, so its shuffles are the same few wherever it starts.
    std::vector<Field> deinterleave(const Field &field, int stride, int64_t shift, const Box &box);
    // Computes `field` once per tile, into scratch memory.
    Field stage(Field field, const Unrolled &unrolled);
    // Writes `field` to the kernel's result. This comes last.
    void store(const Field &field, const Unrolled &unrolled);

    const Halide::Var &place_in_run() const { return run_; }
    const Halide::Var &item() const { return item_; }
    std::vector<Halide::Var> tile_args() const { return {args_.begin() + std::ssize(free_axes_), args_.end()}; }
    const Halide::LoopLevel &each_tile() const { return each_tile_; }
    VectorRun vectors(const Box &box) const;

private:
    // `first`, and then the point being defined outside the run.
    std::vector<Halide::Expr> with_rest(std::vector<Halide::Expr> first) const;
    void hold(Halide::Func func, const Box &box);
    // Computes a field of one long run once per tile, into scratch memory that is then read as a tensor is.
    Field spill(const Field &field);
    void compute_held_at(const Halide::LoopLevel &level);
    Halide::Expr tensor_index(const Halide::Expr &in_run, const Place &cells, const Halide::Expr &item,
                              bool of_source) const;

    std::vector<Place> new_source_runs() const;
    Halide::Tuple prefetching(Partial stored, const Halide::Expr &vector) const;
    Halide::Expr source_extent(int axis) const;
    Halide::Expr result_extent(int axis) const;
    // The first tile along `axis` that this call computes, and how many.
    Halide::Range tiles_to_run(int axis) const;
    // Whether `place` is in the result along a ragged axis. It counts from the tile's origin, `pitch` for each cell.
    Halide::Expr is_in_result(int axis, const Halide::Expr &place, int64_t pitch) const;

    // These are for an axis that varies. Forms take a begin pad that varies to be 0, so the tiles slide by it instead.
    Halide::Expr slide(int axis) const;
    Halide::Expr varying_steps(int axis) const;
    Halide::Expr first_output(int axis) const;
    Halide::Expr first_cell(int axis) const;
    Limits real_sources(int axis) const;
    Halide::Range varying_tiles(int axis) const;

    const KernelIo &io_;
    Tiling tiling_;
    Halide::Var run_{"i"}, lane_{"lane"}, vector_{"vector"}, item_{"item"};
    std::array<Halide::Var, max_rank> cell_{Halide::Var("x"), Halide::Var("y"), Halide::Var("z")};
    std::array<Halide::Var, max_rank + 1> tile_{Halide::Var("tile_x"), Halide::Var("tile_y"), Halide::Var("tile_z"),
                                                Halide::Var("tile_c")};
    std::vector<int> free_axes_;      // Pooled, but outside the run.
    std::vector<int> cut_axes_;       // Innermost loop first.
    std::vector<Halide::Var> args_;   // Those after the run's.
    std::vector<Halide::Func> held_;  // In registers, and waiting to learn which loop they belong to.
    Halide::LoopLevel each_tile_;
};

}  // namespace pooltune::internal
