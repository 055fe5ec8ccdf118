// The windows along one spatial axis. A *cell* is an input coordinate; a *tap* is one of a window's `kernel` reads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "problem/arithmetic.h"

namespace pooltune::internal {

// The integers in [begin, end).
struct Range {
    int64_t begin = 0, end = 0;

    int64_t size() const { return std::max<int64_t>(end - begin, 0); }
    bool operator==(const Range &) const = default;
};

// What a kernel learns of an axis only when it runs. Its outputs and end pad go with its length. `same` padding makes
// the begin pad vary too, and in global pooling the window is the whole axis.
enum class Varies { No, Length, LengthAndPad, Whole };

// The default value is an axis of length 1 that pools nothing.
struct Window {
    int64_t length = 1, outputs = 1;
    int64_t kernel = 1, stride = 1, dilation = 1;
    int64_t pad_begin = 0, pad_end = 0;
    Varies varies = Varies::No;                   // If it does, the numbers above are those of one size.
    int64_t least_length = 0, least_outputs = 0;  // Over a varying axis's examples.
    // Adaptive windows that no one kernel and stride describe. Then `kernel` is the longest, taps are numbered from
    // each window's own start, `stride` and `dilation` are 1, and there are no pads.
    bool adaptive = false;

    bool is_fixed() const { return varies == Varies::No; }
    int64_t reach() const { return (kernel - 1) * dilation + 1; }
    int64_t taps(int64_t output) const {
        return adaptive ? ceil_div((output + 1) * length, outputs) - cell(output, 0) : kernel;
    }
    int64_t cell(int64_t output, int64_t tap) const {
        return (adaptive ? output * length / outputs : output * stride - pad_begin) + tap * dilation;
    }
    // How far the last window reaches past the input, into padding and then overhang.
    int64_t overflow() const { return std::max<int64_t>(cell(outputs - 1, taps(outputs - 1) - 1) + 1 - length, 0); }
    bool is_clipped() const { return pad_begin > 0 || overflow() > 0 || !is_fixed() || adaptive; }
    bool is_identity() const { return is_fixed() && kernel == 1 && outputs == length && (stride == 1 || length == 1); }
    bool is_whole() const { return outputs == 1 && kernel == length && !is_clipped(); }

    // The taps of `output` that fall on `cells`.
    Range taps_on(int64_t output, Range cells) const {
        const int64_t first = cell(output, 0);
        return {std::max<int64_t>(ceil_div(cells.begin - first, dilation), 0),
                std::min(ceil_div(cells.end - first, dilation), taps(output))};
    }
    Range valid_taps(int64_t output) const { return taps_on(output, {0, length}); }

    bool operator==(const Window &) const = default;
};

}  // namespace pooltune::internal
