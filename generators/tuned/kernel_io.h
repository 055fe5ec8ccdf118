// What a form is given to build one kernel from, and the forms themselves.
#pragma once

#include <Halide.h>

#include "generators/reducer.h"
#include "schedules/schedule.h"

namespace pooltune::internal {

// A constant of the geometry. Legal schedules keep these within 32 bits.
inline Halide::Expr constant(int64_t value) {
    return static_cast<int32_t>(value);
}

// An axis as it is when the kernel runs: constants, but for what varies.
struct Axis {
    Halide::Expr length, outputs, pad_begin, pad_end;
};

// The parameters of a pooltune_kernel_function. `result` is a tuple with the saved positions in forward_training.
struct KernelIo {
    KernelSpec spec;
    Schedule schedule;
    Halide::ImageParam source, saved, x, y;
    Halide::Expr items, part_begin, part_end;
    std::array<Axis, max_rank> axes;
    Halide::Func result;
    bool is_twin = false;  // Whether this is the kernel's `without_nan`.

    Reducer reducer() const {
        if (schedule.compare == Compare::Keys) return Reducer::KeyMax;
        if (is_gpu(spec.target)) return gpu_reducer_for(spec.view.op, spec.pass);
        const Reducer exact = reducer_for(spec.view.op, spec.pass);
        return is_twin ? without_nan(exact) : exact;
    }
    // Zero, though no compiler can tell.
    Halide::Expr hidden_zero() const { return source.dim(0).extent() - constant(max_extent); }
    // The same value, though no compiler can tell.
    Halide::Expr hidden(const Halide::Expr &value) const;
    // For a twin: the same number, or for NaN the invalid-operation flag.
    Halide::Expr flagging_nan(const Halide::Expr &value) const;
    // What a reducer joins, and its 0.
    Halide::Type value_type() const;
    Halide::Expr zero() const { return Halide::Internal::make_zero(value_type()); }
    Halide::Expr p() const;
    // The stored value that changes no result.
    Halide::Expr nothing() const;
    Halide::Type saved_type() const { return Halide::UInt(8 * position_bytes(spec.view.taps())); }
    // Positions in flight are as wide as values, so that one mask selects both. Narrower ones pay only with mask
    // registers, and only if they need no shuffles.
    Halide::Type position_type() const;
    // Vectorises `stage` along `lane`. A schedule's vector along channels may be two of the machine's, and they are
    // kept apart: LLVM would pack the masks of a double vector into one register, and unpack them for each use.
    void vectorize(Halide::Stage stage, const Halide::VarOrRVar &lane) const;

    // Which of such a vector's channels a lane holds: see splits_pairs().
    Halide::Expr held_in(const Halide::Expr &lane) const;

    // One past this call's last tile on the split axis, which has `tiles` of them.
    Halide::Expr end_tile(int64_t parts, int64_t tiles) const {
        return select(part_end < constant(parts), part_end, constant(tiles));
    }
    // A stored value as the reducer wants it, and a finished partial as `result` wants it. That is all of a type's and
    // an operator's arithmetic, but for the divide() of an average.
    Partial enter(const Halide::Expr &stored) const;
    Halide::Tuple leave(const Partial &partial) const;
    // Whether a cell holds its window's maximum.
    Halide::Expr wins(const Halide::Expr &cell, const Halide::Expr &result_of_window,
                      const Halide::Expr &is_real) const;
    // What a window sends to a cell in Lp backward, or in max backward if all ties win.
    Halide::Expr sent_to(const Halide::Expr &cell, const Halide::Expr &result_of_window, const Halide::Expr &dy) const;
    // `value`, and as a side effect the schedule's prefetch ahead of `index`. Halide never merges side effects, so
    // the result should be used only once.
    Halide::Expr prefetching(const Halide::Expr &value, const Halide::OutputImageParam &tensor,
                             const Halide::Expr &index,
                             const Halide::Expr &when = Halide::Internal::const_true()) const;
};

// Each defines and schedules an update of io.result.
void pool_by_axes(const KernelIo &io);    // Separable and Staged, except for the next two.
void gather_winners(const KernelIo &io);  // Separable max backward.
void gather_from_xy(const KernelIo &io);  // Separable, where reads_xy().
void scatter_winners(const KernelIo &io);
void scatter_in_place(const KernelIo &io);
void reduce_windows(const KernelIo &io);
void broadcast_gradient(const KernelIo &io);

}  // namespace pooltune::internal
