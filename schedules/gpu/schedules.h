// The GPU's side of rules.h, options.h and estimate.h.
#pragma once

#include <optional>

#include "schedules/gpu/footprint.h"
#include "schedules/options.h"

namespace pooltune::internal::gpu {

constexpr int max_block_threads = 1024;
// A multiprocessor has 65,536 registers. Up to this size, each of a block's threads can have the most there are: 255.
constexpr int small_block_threads = 256;
constexpr int large_block_registers = 65536 / max_block_threads;
// Of the 48 KiB that any kernel may ask for, CUDA kernels leave the first unused: see generators/gpu/lowering.cpp.
constexpr int64_t unused_shared_bytes = 1024;

// OpenCL promises only 32 KiB.
constexpr int64_t max_shared_bytes(Target target) {
    return target == Target::Cuda ? (48 << 10) - unused_shared_bytes : 32 << 10;
}

constexpr int widest_access_bytes = 16;

// Of a value in registers or shared memory. An integer sum needs room to be rounded.
inline int value_bytes(const View &view) {
    const bool is_long = view.op == Op::Avg && (view.taps() >= 1 << 22 || view.divisor_number >= 1 << 29);
    return view.dtype == DataType::F64 || (is_integer(view.dtype) && is_long) ? 8 : 4;
}

// Whether the kernel takes plain maxima of values that have keys.
inline bool has_keys(const KernelSpec &spec) {
    const View &view = spec.view;
    return view.op == Op::Max && spec.pass == Pass::Forward && !is_integer(view.dtype) && view.dtype != DataType::F64;
}

// Whether it does so on a target with no instruction for a maximum that keeps NaN.
inline bool has_slow_max(const KernelSpec &spec) {
    return has_keys(spec) && spec.target != Target::Cuda;
}

// Whether a cell's gradient depends on the other cells that have its window's maximum.
inline bool settles_ties(const KernelSpec &spec) {
    return spec.pass == Pass::BackwardFromXY && spec.view.ties != Ties::All;
}

// About how many operations Lp spends on each power. For the other operators it is 0.
inline int power_cost(const View &view) {
    if (view.op != Op::Lp) return 0;
    return view.p == 1 || view.p == 2 ? 1 : 40;
}

// How far apart a team's threads are in their block. Neighbouring threads load neighbouring vectors.
inline int team_spacing(const Schedule &s) {
    return s.lanes == Lanes::Rows ? 1 : s.block_threads / s.team;
}

inline int members_in_warp(const Schedule &s) {
    return std::clamp(warp_threads / team_spacing(s), 1, s.team);
}

std::optional<std::string_view> broken_family_rule(const KernelSpec &spec, Algorithm algorithm, Lanes lanes);
// For any algorithm but General.
std::optional<std::string_view> broken_rule(const KernelSpec &spec, const Schedule &schedule);
// The rule that a CPU's schedule breaks by holding a value that only GPUs take.
std::optional<std::string_view> misplaced_knob(const Schedule &schedule);

std::vector<Option> options(const KernelSpec &spec, Algorithm algorithm, Lanes lanes);

// In microseconds on an H100 as its data sheet describes it. Only the order among one kernel's schedules is used.
double estimated_cost(const KernelSpec &spec, const Schedule &schedule);

}  // namespace pooltune::internal::gpu
