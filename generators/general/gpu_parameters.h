// What the runtime tells a general GPU kernel. It needs no Halide.
//
// In these, Int is a number for the runtime and an expression for the generator. each() calls visit(name, field) in the
// order of the kernel function's parameters, with a third argument for a field of 64 bits instead of 32. A launch
// passes only those that its kernel reads.
#pragma once

#include <array>
#include <string>

#include "problem/problem.h"

namespace pooltune::internal::general {

// Each is the cheapest that describes a layer. Only teams tell Global from Plain.
enum class GpuGeometry { Plain, Dilated, Adaptive, Global };

// These go into the kernel's text: see generators/gpu/choices.h. Each combination costs the driver a compilation.
template <class Int>
struct GpuConstants {
    Int dtype{};  // As one bit. LLVM would test a number through a table of jumps.
    Int position_bytes{}, index_type{}, geometry{}, ties{};
    Int wide{};          // Whether a thread's planes are consecutive channels, which it moves as one vector.
    Int long_sum{};      // Whether a sum may have over gpu_plain_terms.
    Int counts_taps{};   // Whether each window has a divisor of its own.
    Int simple_p{};      // See gpu::Arithmetic.
    Int column_major{};  // Of indices.
    Int long_planes{};   // Whether those count 2^31 cells or more.

    void each(auto visit) {
        visit("dtype", dtype);
        visit("position_bytes", position_bytes);
        visit("index_type", index_type);
        visit("geometry", geometry);
        visit("ties", ties);
        visit("wide", wide);
        visit("long_sum", long_sum);
        visit("counts_taps", counts_taps);
        visit("simple_p", simple_p);
        visit("column_major", column_major);
        visit("long_planes", long_planes);
    }
};

// See gpu::Divider.
template <class Int>
struct GpuDivisor {
    Int value{}, multiplier{}, shift{};

    void each(const std::string &name, auto &visit) {
        visit(name, value);
        visit(name + "_multiplier", multiplier);
        visit(name + "_shift", shift);
    }
};

// whole + fraction / 2^64, rounded up. Times a number under 2^31 and rounded down, that is as good as the exact ratio.
template <class Int>
struct GpuRatio {
    Int whole{}, fraction{};

    void each(const std::string &name, auto &visit) {
        visit(name + "_whole", whole);
        visit(name + "_fraction", fraction, 64);
    }
};

template <class Int>
struct GpuAxis {
    Int first{};  // The launch computes `count` results from this one on.
    GpuDivisor<Int> count;
    Int length{}, outputs{}, stride{}, pad{};
    GpuDivisor<Int> kernel, dilation;
    Int counted_begin{}, counted_end{};  // View::counted_cells().

    // Backward solves cell + pad = output * stride + tap * dilation. It tries each multiple of the larger, `coarse`, of
    // those two steps, and sees whether the rest is one of the other.
    GpuDivisor<Int> coarse, fine;
    Int coarse_count{}, fine_reach{};  // How many outputs or taps there are, and the largest multiple of `fine`.
    Int coarse_is_tap{};

    GpuRatio<Int> cells_per_output, outputs_per_cell;  // For an adaptive layer, all of whose axes follow one rule.
    GpuDivisor<Int> indexed;                           // The length of the plane that a caller's indices count.

    void each(const std::string &axis, auto &visit) {
        visit(axis + "first", first);
        count.each(axis + "count", visit);
        visit(axis + "length", length);
        visit(axis + "outputs", outputs);
        visit(axis + "stride", stride);
        visit(axis + "pad", pad);
        kernel.each(axis + "kernel", visit);
        dilation.each(axis + "dilation", visit);
        visit(axis + "counted_begin", counted_begin);
        visit(axis + "counted_end", counted_end);
        coarse.each(axis + "coarse", visit);
        fine.each(axis + "fine", visit);
        visit(axis + "coarse_count", coarse_count);
        visit(axis + "fine_reach", fine_reach);
        visit(axis + "coarse_is_tap", coarse_is_tap);
        cells_per_output.each(axis + "cells_per_output", visit);
        outputs_per_cell.each(axis + "outputs_per_cell", visit);
        indexed.each(axis + "indexed", visit);
    }
};

// The tensors that are shaped as x, or those shaped as y. Each field is a distance in elements.
template <class Int>
struct GpuSide {
    Int item{}, plane{};  // Between items, and between a thread's planes.
    std::array<Int, max_rank> pitch{};

    void each(const std::string &name, auto &visit) {
        visit(name + "item", item);
        visit(name + "plane", plane);
        for (int axis = 0; axis < max_rank; axis++) visit(name + "pitch_" + "xyz"[axis], pitch[axis]);
    }
};

template <class Int>
struct GpuParameters {
    Int tasks{};               // Threads with work, or teams.
    GpuDivisor<Int> channels;  // How many consecutive tasks differ only in their channel.
    std::array<GpuAxis<Int>, max_rank> axes;
    GpuSide<Int> inputs, outputs;
    Int inner{};

    // A thread's planes are `spacing` apart among the launch's `planes` channels, or else items.
    Int planes_are_channels{}, planes{}, spacing{};
    Int team_size_bits{}, team_spacing_bits{};

    Int number{};  // The bits of Lp's p, or of gpu::Arithmetic::divisor() for an average.
    Int zero_point{};
    // The launch's first plane among all, and what each plane adds to an index.
    Int first_plane{}, index_step{};

    void each(auto visit) {
        visit("tasks", tasks);
        channels.each("channels", visit);
        for (int axis = 0; axis < max_rank; axis++) axes[axis].each({"xyz"[axis], '_'}, visit);
        inputs.each("input_", visit);
        outputs.each("output_", visit);
        visit("inner", inner);
        visit("planes_are_channels", planes_are_channels);
        visit("planes", planes);
        visit("spacing", spacing);
        visit("team_size_bits", team_size_bits);
        visit("team_spacing_bits", team_spacing_bits);
        visit("number", number, 64);
        visit("zero_point", zero_point);
        visit("first_plane", first_plane, 64);
        visit("index_step", index_step, 64);
    }
};

}  // namespace pooltune::internal::general
