// A thread that computes one place in gpu_planes planes. Neighbouring threads have neighbouring results.
#pragma once

#include "generators/general/gpu_io.h"
#include "generators/gpu/running.h"

namespace pooltune::internal::general {

// Its expressions are in terms of the thread, of the steps of the loops around them, and of the plane if they differ.
class GpuPlanes {
public:
    struct Loop {
        std::vector<Halide::Var> vars;  // Its own three, those of the loops around it, and the thread.
        Halide::LoopLevel level;
    };

    explicit GpuPlanes(GpuIo &io);

    const GpuPoint &cell() const { return place_.cell; }
    const Loop &thread() const { return thread_; }
    static Loop inside(const Loop &outer);
    // Among all of the tensor's, in 64 bits.
    Halide::Expr plane_number() const;

    // These hold a number in a register, or one for each plane. Halide would repeat its arithmetic at each use, and
    // building and loading the kernel would take several times as long.
    Halide::Expr keep(const Loop &loop, const Halide::Expr &number) const;
    Halide::Expr keep_each(const Loop &loop, const Halide::Expr &number) const;
    Halide::Expr any(const Halide::Expr &condition) const;

    // The index of the plane's first cell. A plane past the end is the thread's first again.
    Halide::Expr origin(const GpuSide<Halide::Expr> &side);
    // `cell` is the same in all planes.
    Halide::Expr load(const Loop &loop, const GpuTensor &tensor, const GpuPoint &cell);

    // Joins `next` over the steps of `loop`, which is inside `outer` and takes `counts` of them.
    Partial reduce(const Loop &outer, Loop &loop, const GpuPoint &counts, const gpu::Running &running,
                   const Partial &next, const Halide::Expr &first_position = 0) const;

    // Each ends the kernel. `side` is the result's.
    // With a `condition`, it stores only where that holds.
    void store(const GpuSide<Halide::Expr> &side, const Halide::Tuple &values, const Halide::Expr &condition = {});
    // Atomically, where `condition` holds.
    void raise(const Halide::Expr &index, const Halide::Expr &value, const Halide::Expr &condition);

private:
    Halide::Func hold(const Loop &loop, const Halide::Tuple &values) const;
    std::vector<Halide::Var> with_plane(const Loop &loop) const;
    Halide::Expr has_plane() const;
    Halide::Expr plane_offset(const Halide::Expr &spacing) const;
    // Over planes, threads and blocks. `here` puts an expression in terms of it.
    Halide::RDom domain();
    Halide::Expr here(const Halide::RDom &r, const Halide::Expr &e) const;

    GpuIo &io_;
    Halide::Var plane_{"plane"}, task_{"task"};
    Loop thread_{{task_}, {}};
    GpuPlace place_;
    Halide::Expr first_plane_;  // Among the launch's channels or items.
    std::map<const GpuSide<Halide::Expr> *, Halide::Expr> origins_;
};

}  // namespace pooltune::internal::general
