// What pooltune-autoschedule and the benchmark that calls its code agree on.
#pragma once

#include "autotune/kernel_task.h"

namespace pooltune::internal {

// Its buffers are the source, the positions if it reads them, the result, and the positions if it writes them.
constexpr const char *direct_function = "direct";

// The ways to write the direct algorithm: with a reduction over the window, in which max backward scatters, or as one
// expression. No autoscheduler turns either into the other.
enum class Spelling { Loops, Unrolled };

constexpr std::array<std::string_view, 2> names(Spelling) {
    return {"loops", "unrolled"};
}

struct Axis {
    int slot;  // In [inner, width, height, depth, outer].
    int extent, stride;
};

// Those of x or, if `pooled`, of y, innermost first. One that has length 1 in both is left out.
inline std::vector<Axis> direct_axes(const View &view, bool pooled) {
    const Windows &w = view.windows;
    const std::array lengths{view.inner, w[0].length, w[1].length, w[2].length, view.outer};
    const std::array outputs{view.inner, w[0].outputs, w[1].outputs, w[2].outputs, view.outer};
    std::vector<Axis> axes;
    for (int slot = 0, stride = 1; slot < max_rank + 2; slot++) {
        const auto extent = static_cast<int>(pooled ? outputs[slot] : lengths[slot]);
        if (lengths[slot] > 1 || outputs[slot] > 1) axes.push_back({slot, extent, stride});
        stride *= extent;
    }
    return axes;
}

// Along each axis, the taps of a window, or in backward the windows that can hold a cell.
inline std::array<int, max_rank> direct_terms(const View &view, Pass pass) {
    std::array<int, max_rank> terms{};
    std::ranges::transform(view.windows, terms.begin(), [&](const Window &w) {
        return static_cast<int>(!is_backward(pass) ? w.kernel : w.is_whole() ? 1 : ceil_div(w.kernel, w.stride));
    });
    return terms;
}

}  // namespace pooltune::internal
