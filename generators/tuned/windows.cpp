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

std::array<Expr, max_rank> taps_of(const View &view, const Expr &position) {
    const Halide::Type type = Halide::UInt(std::max(16, position.type().bits()));
    std::array<Expr, max_rank> taps;
    Expr rest = Halide::cast(type, position);
    for (int axis = 0; axis < max_rank; axis++) {
        const Expr kernel = Halide::cast(type, constant(view.windows[axis].kernel));
        const bool is_last = radix(view, axis) * view.windows[axis].kernel == view.taps();
        const Expr higher = is_last ? Halide::cast(type, 0) : rest / kernel;
        taps[axis] = rest - higher * kernel;
        rest = higher;
    }
    return taps;
}

Partial Spans::operator()(int64_t first, int64_t last) {
    if (first == last) return read_(first);
    if (const auto found = known_.find({first, last}); found != known_.end()) return found->second;
    const int64_t block = std::max<int64_t>(window_.kernel - 1, 2);
    const int64_t boundary = last - floor_mod(last + window_.pad_begin, block);
    const int64_t cut = boundary > first ? boundary : boundary == first ? last : first + 1;
    const Partial both = join(reducer_, {(*this)(first, cut - 1), (*this)(cut, last)});
    return known_.emplace(std::pair(first, last), both).first->second;
}

}  // namespace pooltune::internal
