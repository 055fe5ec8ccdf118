// The general GPU kernels and their parameters. Both their generator and the runtime read this, so it needs no Halide.
#pragma once

#include <array>
#include <string>

#include "problem/problem.h"

namespace pooltune::internal::general {

constexpr int gpu_block_threads = 256;  // The most that every OpenCL GPU allows.
// A thread of a Window kernel computes the same place in this many planes. They share its index arithmetic, and their
// loads are in flight together.
constexpr int gpu_planes = 4;
constexpr int gpu_reduce_unroll = 4;
// Up to this many terms, a plain sum's error stays under 1e-5.
constexpr int64_t gpu_plain_terms = 128;

// Window gives each result to one thread, and serves any layer. Reduce gives each to a team, for global pooling.
enum class GpuForm { Window, Reduce };

struct GpuVariant {
    GpuForm form;
    Op op;
    Pass pass;
    int position_bytes = 0;  // 0 if the pass has no positions.
    bool long_sum = false;   // Only a Window kernel has a choice.

    bool operator==(const GpuVariant &) const = default;
};

inline constexpr std::array<GpuVariant, 17> gpu_variants{{
    {GpuForm::Window, Op::Max, Pass::Forward},
    {GpuForm::Window, Op::Max, Pass::ForwardTraining, 1},
    {GpuForm::Window, Op::Max, Pass::ForwardTraining, 2},
    {GpuForm::Window, Op::Max, Pass::ForwardTraining, 4},
    {GpuForm::Window, Op::Max, Pass::Backward, 1},
    {GpuForm::Window, Op::Max, Pass::Backward, 1, true},
    {GpuForm::Window, Op::Max, Pass::Backward, 2, true},
    {GpuForm::Window, Op::Max, Pass::Backward, 4, true},
    {GpuForm::Window, Op::Avg, Pass::Forward},
    {GpuForm::Window, Op::Avg, Pass::Forward, 0, true},
    {GpuForm::Window, Op::Avg, Pass::Backward},
    {GpuForm::Window, Op::Avg, Pass::Backward, 0, true},
    {GpuForm::Reduce, Op::Max, Pass::Forward},
    {GpuForm::Reduce, Op::Max, Pass::ForwardTraining, 1},
    {GpuForm::Reduce, Op::Max, Pass::ForwardTraining, 2},
    {GpuForm::Reduce, Op::Max, Pass::ForwardTraining, 4},
    {GpuForm::Reduce, Op::Avg, Pass::Forward},
}};

// In these, Int is a number for the runtime and an expression for the generator. each() calls visit(name, field) in the
// order of the kernel function's parameters. All are 32-bit, and a launch passes only those that its kernel reads.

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

template <class Int>
struct GpuAxis {
    Int first{};  // The launch computes `count` results from this one on.
    GpuDivisor<Int> count;
    Int pitch{};  // Elements between neighbours in the source.
    Int length{}, kernel{}, stride{}, pad{};
    GpuDivisor<Int> dilation;
    Int counted_begin{}, counted_end{};  // View::counted_cells().

    // Backward solves cell + pad = output * stride + tap * dilation. It tries each multiple of the larger, `coarse`, of
    // those two steps, and sees whether the rest is one of the other.
    GpuDivisor<Int> coarse, fine;
    Int coarse_count{}, fine_reach{};  // How many outputs or taps there are, and the largest multiple of `fine`.
    Int coarse_is_tap{};

    void each(const std::string &axis, auto &visit) {
        visit(axis + "first", first);
        count.each(axis + "count", visit);
        visit(axis + "pitch", pitch);
        visit(axis + "length", length);
        visit(axis + "kernel", kernel);
        visit(axis + "stride", stride);
        visit(axis + "pad", pad);
        dilation.each(axis + "dilation", visit);
        visit(axis + "counted_begin", counted_begin);
        visit(axis + "counted_end", counted_end);
        coarse.each(axis + "coarse", visit);
        fine.each(axis + "fine", visit);
        visit(axis + "coarse_count", coarse_count);
        visit(axis + "fine_reach", fine_reach);
        visit(axis + "coarse_is_tap", coarse_is_tap);
    }
};

template <class Int>
struct GpuParameters {
    Int tasks{};               // Threads with work, or for Reduce, teams.
    GpuDivisor<Int> channels;  // How many consecutive tasks differ only in their channel.
    std::array<GpuAxis<Int>, max_rank> axes;
    Int inner{}, item_sources{};
    Int dilated{};  // Whether any axis is.

    // A thread's planes are `spacing` apart among the launch's `planes` channels, or else items.
    Int planes_are_channels{}, planes{}, spacing{};
    Int source_spacing{}, result_spacing{};  // The same distance in elements.

    Int share{};  // The bits of one over the divisor, or 0 if each window counts its own taps.
    Int team_size_bits{}, team_spacing_bits{};

    void each(auto visit) {
        visit("tasks", tasks);
        channels.each("channels", visit);
        for (int axis = 0; axis < max_rank; axis++) axes[axis].each({"xyz"[axis], '_'}, visit);
        visit("inner", inner);
        visit("item_sources", item_sources);
        visit("dilated", dilated);
        visit("planes_are_channels", planes_are_channels);
        visit("planes", planes);
        visit("spacing", spacing);
        visit("source_spacing", source_spacing);
        visit("result_spacing", result_spacing);
        visit("share", share);
        visit("team_size_bits", team_size_bits);
        visit("team_spacing_bits", team_spacing_bits);
    }
};

}  // namespace pooltune::internal::general
