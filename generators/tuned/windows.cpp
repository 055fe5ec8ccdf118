#include "generators/tuned/windows.h"

#include "generators/tuned/kernel_io.h"
#include "generators/tuned/registers.h"

namespace pooltune::internal {

using Halide::Expr;

Expr axis_share(const View &view, int axis, const Expr &output, const std::function<Expr(const Expr &)> &usually) {
    const Window &w = view.windows[axis];
    const Range counted = view.counted_cells(axis);
    const int64_t first_full = std::min(ceil_div(counted.begin + w.pad_begin, w.stride), w.outputs);
    const int64_t end_full =
        std::clamp(floor_div(counted.end - w.reach() + w.pad_begin, w.stride) + 1, first_full, w.outputs);
    Expr share = usually(1.0f / static_cast<float>(w.kernel));
    if (first_full + w.outputs - end_full > 4) {
        const Expr start = output * constant(w.stride) - constant(w.pad_begin);
        const auto taps_before = [&](int64_t cell) {
            return clamp(lane_quotient(max(constant(cell + w.dilation - 1) - start, 0), w.dilation), 0,
                         constant(w.kernel));
        };
        const Expr taps = max(taps_before(counted.end) - taps_before(counted.begin), 1);
        return select(output < constant(first_full) || output >= constant(end_full), 1.0f / Halide::cast<float>(taps),
                      share);
    }
    const auto share_of = [&](int64_t o) { return 1.0f / static_cast<float>(w.taps_on(o, counted).size()); };
    for (int64_t o = first_full - 1; o >= 0; o--) share = select(output <= constant(o), share_of(o), share);
    for (int64_t o = end_full; o < w.outputs; o++) share = select(output >= constant(o), share_of(o), share);
    return share;
}

int64_t radix(const View &view, int axis) {
    return axis == 0 ? 1 : radix(view, axis - 1) * view.windows[axis - 1].kernel;
}

}  // namespace pooltune::internal
