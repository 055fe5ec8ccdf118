// Where a thread's tile lies in one step of a sliding window's kernel, and its way from memory to registers and back.
#pragma once

#include "generators/tuned/kernel_io.h"
#include "schedules/gpu/tiles.h"

namespace pooltune::internal::gpu {

constexpr int tile_axes = channel_axis + 1;  // A tile is within one item.

using Point = std::array<Halide::Expr, axes>;

// The place of thing number `number` among `counts` of them, in memory order. The item has no upper bound.
Point unravel(Halide::Expr number, const Extents &counts);

// The source or result tensors, or else `shared`, which is indexed by element and by block.
struct Array {
    Extents extents;
    Point origin;  // Where a step's coordinates start.
    std::optional<Halide::Func> shared{};
};

// Origins are in terms of this.
inline Halide::Var block_number() {
    return Halide::Var("block");
}

struct Route {
    Array from, to;
    Point source_origin;  // Where the step's coordinates start in the source tensor, along the axes that it pools.
};

// Stages are defined over at(), in coordinates counted from the thread's own place.
class ThreadTile {
public:
    ThreadTile(const KernelIo &io, const Step &step, const Route &route);

    int vector_axis() const { return along_; }
    bool is_apart(int axis) const { return axis == 0 && step_.phases > 1; }
    Ranges box() const;
    const Halide::Var &cell(int axis) const { return cell_[axis]; }
    const Halide::Var &thread() const { return thread_; }
    const Halide::LoopLevel &each_thread() const { return each_thread_; }

    // A stage's indices: the point being defined, except at `cell` along `axis`.
    std::vector<Halide::Expr> at(int axis = channel_axis, const Halide::Expr &cell = {}) const;
    // That point in the step's coordinates.
    Halide::Expr in_source(int axis) const { return source_place(axis) + cell_[axis]; }
    Halide::Expr in_result(int axis) const { return result_place(axis) + cell_[axis]; }
    Halide::Expr result_place(int axis) const { return place_[axis] * constant(step_.tile[axis]); }
    // In backward, how far that point is into the window of the source's `output`.
    Halide::Expr distance(int axis, const Halide::Expr &output) const;

    // Keeps `func` over `box` in registers: all of it, or else the row that `level` is at.
    void hold(Halide::Func func, const Ranges &box, const Halide::LoopLevel &level, bool one_row = false) const;
    // The point being defined, as memory has it: the source, and any position or y that goes with it. Outside the
    // array, it is some other point.
    Partial load(const Halide::LoopLevel &level, bool one_row) const;
    // Where reads_xy(), x over Step::inputs, likewise.
    Halide::Func load_inputs() const;
    // Ends the step, as define_step() describes.
    Halide::LoopLevel store(const Halide::Func &finished, const Halide::Expr &blocks);

private:
    // The point being defined, out of vectors that are held. `lanes` is in terms of lane_ and own_vector().
    Halide::Tuple hold_vectors(const Halide::Tuple &lanes, Ranges box, int width, const Halide::LoopLevel &level,
                               bool one_row) const;
    Halide::Expr source_place(int axis) const;
    // The number of the vector that at() names, for a thread whose place in `array` is `place`.
    Halide::Expr own_vector(const Array &array, const std::function<Halide::Expr(int)> &place, int width) const;
    // The number of the vector at `cell`, or if `clamped`, of the nearest one inside `array`.
    Halide::Expr vector_at(const Array &array, const Point &cell, int width, bool clamped) const;

    const KernelIo &io_;
    const Step &step_;
    const Route &route_;
    int along_;
    std::array<Halide::Var, tile_axes> cell_{Halide::Var("x"), Halide::Var("y"), Halide::Var("z"), Halide::Var("c")};
    Halide::Var thread_{"thread"};  // Counts through all of the step's threads.
    Halide::Var lane_{"lane"};
    Halide::Var block_ = block_number();
    Point place_;  // Of that thread.
    Halide::LoopLevel each_thread_;
};

}  // namespace pooltune::internal::gpu
