// A validated pooling layer with its geometry resolved.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "problem/request.h"
#include "problem/window.h"

namespace pooltune::internal {

constexpr int max_rank = 3;

// Halide's extents and strides are 32-bit. This bounds a padded axis, a window's taps, and the elements between
// neighbours on the outermost spatial axis. Whole tensors may be larger.
constexpr int64_t max_extent = (int64_t{1} << 31) - 1;

// Innermost first: width, height, depth. Missing axes are identities of length 1.
using Windows = std::array<Window, max_rank>;

// The product of one field over all axes, such as &Window::kernel for a window's taps.
inline int64_t product(const Windows &windows, int64_t Window::*field) {
    return windows[0].*field * windows[1].*field * windows[2].*field;
}

constexpr int element_bytes(DataType dtype) {
    return dtype == DataType::F32 ? 4 : dtype == DataType::F64 ? 8 : is_integer(dtype) ? 1 : 2;
}

// What holds any sum of `taps` 8-bit differences from a zero point, and half a divisor more.
constexpr int integer_sum_bytes(int64_t taps) {
    return taps < (1 << 7) ? 2 : taps < (1 << 23) ? 4 : 8;
}

constexpr bool has_type(Op op, DataType dtype) {
    return !is_integer(dtype) || op == Op::Max || op == Op::Avg;
}

constexpr int index_bytes(IndexType type) {
    return type == IndexType::I64 ? 8 : 4;
}

// The width of a saved position, which is the winning tap's row-major number within its window.
constexpr int position_bytes(int64_t taps) {
    return taps <= 256 ? 1 : taps <= 65536 ? 2 : 4;
}

struct Problem {
    Op op = Op::Max;
    DataType dtype = DataType::F32;
    Layout layout = Layout::ChannelsFirst;
    int64_t batch = 1, channels = 1;
    int rank = 1;
    Windows windows{};
    Divisor divisor = Divisor::Unstated;  // Unstated for all but avg.
    double divisor_number = 0;
    Ties ties = Ties::First;
    double p = 2;
    int64_t zero_point = 0;
    Indices indices = Indices::Plane;  // Unpool's windows have only a `length`, which is x's, and `outputs`.
    IndexType index_type = IndexType::I64;

    std::vector<int64_t> input_shape() const;
    std::vector<int64_t> output_shape() const;
    int64_t input_elements() const { return batch * channels * product(windows, &Window::length); }
    int64_t output_elements() const { return batch * channels * product(windows, &Window::outputs); }
    int64_t taps() const { return product(windows, &Window::kernel); }
    // The width of one position, or of one of unpool's indices.
    int saved_element_bytes() const { return op == Op::Unpool ? index_bytes(index_type) : position_bytes(taps()); }
    int64_t saved_bytes() const {
        return (op == Op::Max ? output_elements() : op == Op::Unpool ? input_elements() : 0) * saved_element_bytes();
    }
    // What `pass` has to read and write, each byte once.
    int64_t bytes_moved(Pass pass) const;

    // Why it has no such pass. Empty if it has.
    std::string_view lacks(Pass pass) const;
    bool has(Pass pass) const { return lacks(pass).empty(); }
    // Each kernel_pass() that it has, once.
    std::vector<Pass> kernel_passes() const;
};

// Throws InvalidProblem. Afterwards no size or byte count of the problem overflows 64 bits.
Problem resolve(const Request &request);

}  // namespace pooltune::internal
