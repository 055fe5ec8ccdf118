// The general GPU kernels. Both their generator and the runtime read this, so it needs no Halide.
#pragma once

#include <array>

#include "problem/problem.h"

namespace pooltune::internal::general {

constexpr int gpu_block_threads = 256;  // The most that every OpenCL GPU allows.
// A thread that is in no team computes the same place in this many planes. They share its index arithmetic, and their
// loads are in flight together.
constexpr int gpu_planes = 4;
constexpr int gpu_reduce_unroll = 4;
// Up to this many terms, a plain sum's error stays under 1e-5.
constexpr int64_t gpu_plain_terms = 128;

enum class GpuForm {
    Window,  // Gives each result to one thread, and serves any layer.
    Team,    // Gives each window to a team: forward with no padding, and global max's gradient where ties matter.
    // Unpooling clears a tag for each cell of y. Each cell of x then claims one, and the last claim stands.
    Clear,
    Claim,
    Unpool,
    ToIndices,
    ToSaved
};

// Which kernels compute for `dtype`. Floats hold any maximum of bytes exactly.
constexpr DataType gpu_arithmetic(Op op, DataType dtype) {
    return dtype == DataType::F64 ? dtype : is_integer(dtype) && op == Op::Avg ? DataType::I8 : DataType::F32;
}

// Every other choice is one of GpuConstants.
struct GpuVariant {
    GpuForm form;
    Op op = Op::Max;
    Pass pass = Pass::Forward;
    DataType arithmetic = DataType::F32;  // Only for the forms that pool. The others move bits.
    Ties ties = Ties::First;              // Only for a team.

    constexpr bool pools() const { return form == GpuForm::Window || form == GpuForm::Team; }
    // Whether a layer of that type may need it.
    constexpr bool serves(DataType dtype) const {
        if (is_integer(dtype) && (is_backward(pass) || op == Op::Lp || op == Op::Unpool)) return false;
        return !pools() || arithmetic == gpu_arithmetic(op, dtype);
    }

    bool operator==(const GpuVariant &) const = default;
};

inline constexpr auto gpu_variants = [] {
    std::array<GpuVariant, 36> all{};
    size_t count = 0;
    const auto add = [&](const GpuVariant &variant) { all.at(count++) = variant; };
    for (const DataType type : {DataType::F32, DataType::F64}) {
        for (const Op op : {Op::Max, Op::Avg, Op::Lp}) {
            for (const Pass pass : all_passes) {
                if (kernel_pass(op, pass) != pass) continue;
                add({GpuForm::Window, op, pass, type});
                if (!is_backward(pass)) add({GpuForm::Team, op, pass, type});
            }
        }
        for (const Ties ties : {Ties::First, Ties::Split})
            add({GpuForm::Team, Op::Max, Pass::BackwardFromXY, type, ties});
    }
    for (const GpuForm form : {GpuForm::Window, GpuForm::Team}) add({form, Op::Avg, Pass::Forward, DataType::I8});
    for (const GpuForm form : {GpuForm::Clear, GpuForm::Claim, GpuForm::Unpool}) add({form, Op::Unpool});
    add({GpuForm::Unpool, Op::Unpool, Pass::Backward});
    for (const GpuForm form : {GpuForm::ToIndices, GpuForm::ToSaved}) add({form});
    return all;
}();

}  // namespace pooltune::internal::general
