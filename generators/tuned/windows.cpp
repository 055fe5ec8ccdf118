#include "generators/tuned/windows.h"

#include "generators/element.h"
#include "generators/tuned/kernel_io.h"
#include "generators/tuned/registers.h"
#include "problem/geometry.h"
#include "schedules/tiling.h"

namespace pooltune::internal {

using Halide::Expr;

namespace {

constexpr int64_t most_reciprocal_taps = 2048;  // See rounded_product().

bool shares_are_counts(const View &view) {
    return is_integer(view.dtype) && view.taps() >= most_reciprocal_taps;
}

}  // namespace

Expr first_tap(const Window &window, const Expr &output) {
    return window.adaptive ? lane_quotient(output * constant(window.length), window.outputs)
                           : output * constant(window.stride) - constant(window.pad_begin);
}

Expr last_tap(const Window &window, const Expr &output) {
    return lane_quotient((output + 1) * constant(window.length) - 1, window.outputs);
}

Window transposed(const Window &window) {
    Window mirrored = window;
    if (window.adaptive) {
        std::swap(mirrored.length, mirrored.outputs);
        mirrored.kernel = longest_adaptive_window(mirrored.length, mirrored.outputs);
    } else {
        mirrored.pad_begin = window.reach() - 1 - window.pad_begin;
    }
    return mirrored;
}

Expr share_of(const View &view, const Expr &taps) {
    using Halide::Internal::make_const;
    const bool counts = shares_are_counts(view);
    const Halide::Type type = Halide::Float(counts || view.dtype == DataType::F64 ? 64 : 32);
    if (const auto known = Halide::Internal::as_const_int(taps))  // Strict arithmetic is never folded.
        return make_const(type, counts ? static_cast<double>(*known) : 1 / static_cast<double>(*known));
    return counts ? Halide::cast(type, taps) : make_const(type, 1) / Halide::cast(type, taps);
}

Expr window_share(const View &view, const std::function<Expr(int)> &of_axis) {
    if (view.divisor == Divisor::Number) return {};
    Expr product = of_axis(0);
    for (int axis = 1; axis < pooled_rank(view); axis++) product *= of_axis(axis);
    return product;
}

Expr divide(const View &view, const Expr &value, const Expr &share) {
    const bool is_number = view.divisor == Divisor::Number;
    if (is_integer(view.dtype)) {
        if (is_number) return rounded_quotient(value, view.divisor_number, view.taps());
        return shares_are_counts(view) ? rounded_quotient(value, share) : rounded_product(value, share);
    }
    return value * (is_number ? Halide::Internal::make_const(value.type(), 1 / view.divisor_number) : share);
}

Expr axis_share(const View &view, int axis, const Expr &output, const std::function<Expr(const Expr &)> &usually) {
    const Window &w = view.windows[axis];
    if (w.adaptive) {  // Such windows have one of two lengths.
        return select(last_tap(w, output) - first_tap(w, output) + 1 < constant(w.kernel),
                      share_of(view, constant(std::max<int64_t>(w.kernel - 1, 1))), share_of(view, constant(w.kernel)));
    }
    const Range counted = view.counted_cells(axis);
    const int64_t first_full = std::min(ceil_div(counted.begin + w.pad_begin, w.stride), w.outputs);
    const int64_t end_full =
        std::clamp(floor_div(counted.end - w.reach() + w.pad_begin, w.stride) + 1, first_full, w.outputs);
    Expr share = usually(share_of(view, constant(w.kernel)));
    if (first_full + w.outputs - end_full > 4) {
        const Expr start = first_tap(w, output);
        const auto taps_before = [&](int64_t cell) {
            return clamp(lane_quotient(max(constant(cell + w.dilation - 1) - start, 0), w.dilation), 0,
                         constant(w.kernel));
        };
        const Expr taps = max(taps_before(counted.end) - taps_before(counted.begin), 1);
        return select(output < constant(first_full) || output >= constant(end_full), share_of(view, taps), share);
    }
    const auto own = [&](int64_t o) { return share_of(view, constant(w.taps_on(o, counted).size())); };
    for (int64_t o = first_full - 1; o >= 0; o--) share = select(output <= constant(o), own(o), share);
    for (int64_t o = end_full; o < w.outputs; o++) share = select(output >= constant(o), own(o), share);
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
