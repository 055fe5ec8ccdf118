// What kernels see of a problem: every tensor is [outer, depth, height, width, inner], with no layout.
#pragma once

#include <string>

#include "problem/problem.h"

namespace pooltune::internal {

// The most elements in a group of items that a tuned CPU kernel can index. It leaves room for halos.
constexpr int64_t max_index = max_extent / 4;

// An *item* is one step along `outer`: a plane in channels-first, an image in channels-last.
//
// The view is canonical, so two spellings of one computation share their kernels. Axes that pool nothing are folded
// into `outer` or `inner`, neighbouring axes that are pooled whole become one, and fields with no effect are reset.
// None of this changes a saved position. An axis that varies stays as it is, and so do all of unpool's.
struct View {
    Op op = Op::Max;
    DataType dtype = DataType::F32;
    int64_t outer = 1, inner = 1;
    Windows windows{};
    Divisor divisor = Divisor::Unstated;  // For avg: Number if all windows divide alike, else Valid or Padded.
    double divisor_number = 0;
    Ties ties = Ties::First;  // Only backward_from_xy depends on it.
    double p = 2;
    int64_t zero_point = 0;
    Indices indices = Indices::Plane;
    IndexType index_type = IndexType::I64;

    int64_t item_inputs() const { return inner * product(windows, &Window::length); }
    int64_t item_outputs() const { return inner * product(windows, &Window::outputs); }
    int64_t item_sources(Pass pass) const { return is_backward(pass) ? item_outputs() : item_inputs(); }
    int64_t item_results(Pass pass) const { return is_backward(pass) ? item_inputs() : item_outputs(); }
    int64_t taps() const { return product(windows, &Window::kernel); }
    bool is_empty() const { return outer == 0 || inner == 0; }
    bool varies() const { return !std::ranges::all_of(windows, &Window::is_fixed); }
    // What tiles are measured in: outputs, or in backward, strides of cells.
    int64_t steps(int axis, Pass pass) const {
        return is_backward(pass) ? ceil_div(windows[axis].length, windows[axis].stride) : windows[axis].outputs;
    }
    // If so, windows[0] is the only axis.
    bool is_global() const { return windows[0].is_whole() && windows[1] == Window{} && windows[2] == Window{}; }
    // The cells along `axis` whose taps count towards a Valid or Padded divisor.
    Range counted_cells(int axis) const;

    bool operator==(const View &) const = default;
};

inline bool is_adaptive(const View &view) {
    return std::ranges::any_of(view.windows, &Window::adaptive);
}

View make_view(const Problem &problem);
// What the kernel of one pass sees, and is filed under: only backward_from_xy keeps `ties`.
View make_view(const Problem &problem, Pass pass);

// A readable name for everything that a tuned kernel bakes in, which is all of the view but `outer` and what varies.
// Built kernels and stored trials are matched by this text, so its spelling is part of the kernel ABI.
std::string signature(const View &view);

}  // namespace pooltune::internal
