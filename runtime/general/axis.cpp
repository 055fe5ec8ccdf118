#include "runtime/general/axis.h"

#include <numeric>

namespace pooltune::internal::general {
namespace {

// Euclid's algorithm, for `value` coprime to `modulus`.
int64_t modular_inverse(int64_t value, int64_t modulus) {
    int64_t factor = 0;
    int64_t next_factor = 1;
    for (int64_t rest = modulus; value != 0;) {
        factor = std::exchange(next_factor, factor - rest / value * next_factor);
        rest = std::exchange(value, rest % value);
    }
    return floor_mod(factor, modulus);
}

Range unclipped_outputs(const Window &w) {
    if (w.adaptive) return {};
    return intersect({ceil_div(w.pad_begin, w.stride), floor_div(w.length + w.pad_begin - w.reach(), w.stride) + 1},
                     {0, w.outputs});
}

}  // namespace

Weights Weights::of(const View &view, int axis) {
    if (view.op != Op::Avg) return {};
    const bool divides = is_integer(view.dtype);
    if (view.divisor != Divisor::Number) return {view.windows[axis], view.counted_cells(axis), 1, divides};
    return {view.windows[axis], std::nullopt, axis > 0 ? 1 : divides ? view.divisor_number : 1 / view.divisor_number};
}

double Weights::at(int64_t output) const {
    if (!counted) return scale;
    const auto taps = static_cast<double>(window.taps_on(output, *counted).size());
    return divides ? taps : 1 / taps;
}

void Weights::fill(Range outputs, double *table) const {
    const Range alike = counted ? intersect(unclipped_outputs(window), outputs) : outputs;
    for (int64_t output = outputs.begin; output < outputs.end; output++, table++) {
        if (output == alike.begin && alike.size() > 0) {
            table = std::fill_n(table, alike.size(), at(output)) - 1;
            output = alike.end - 1;
        } else {
            *table = at(output);
        }
    }
}

Axis::Axis(const Window &window, bool backward, int64_t radix, const Weights &weights)
    : window_(window),
      backward_(backward),
      radix_(radix),
      weights_(weights),
      common_(std::gcd(window.stride, window.dilation)),
      inverse_(modular_inverse(window.dilation / common_, window.stride / common_)) {
    if (window.adaptive) return;
    const Range all{0, window.outputs};
    const Range equally_weighted = weights.counted ? unclipped_outputs(weights.window) : all;
    const Range alike = intersect(unclipped_outputs(window), equally_weighted);
    if (!backward) {
        interior_ = deep_interior_ = alike;
        return;
    }
    const Range cells{0, window.length};
    const int64_t last = window.kernel - 1;
    // Cells that no other window would hold, if there were more.
    if (equally_weighted.size() > 0)
        interior_ =
            intersect({window.cell(equally_weighted.begin - 1, last) + 1, window.cell(equally_weighted.end, 0)}, cells);
    if (alike.size() > 0)
        deep_interior_ = intersect({window.cell(alike.begin, last), window.cell(alike.end - 1, 0) + 1}, cells);
}

Window Axis::adaptive() const {
    Window w = window_;
    if (backward_) std::swap(w.length, w.outputs);
    return w;
}

Range Axis::sources(Range results) const {
    const Window &w = window_;
    if (results.size() == 0) return {};
    if (w.adaptive) {
        const Window spread = adaptive();
        return {spread.cell(results.begin, 0), spread.cell(results.end - 1, spread.taps(results.end - 1))};
    }
    if (!backward_)
        return intersect({w.cell(results.begin, 0), w.cell(results.end - 1, w.kernel - 1) + 1}, {0, w.length});
    const Range outputs = intersect({ceil_div(results.begin + w.pad_begin - w.reach() + 1, w.stride),
                                     (results.end - 1 + w.pad_begin) / w.stride + 1},
                                    {0, w.outputs});
    return outputs.size() > 0 ? outputs : Range{};
}

int64_t Axis::most_sources(int64_t results) const {
    const Window &w = window_;
    if (w.adaptive) {
        const Window spread = adaptive();
        return std::min(ceil_div(results * spread.length, spread.outputs) + 1, spread.length);
    }
    return backward_ ? std::min((results + w.reach() - 2) / w.stride + 1, w.outputs)
                     : std::min((results - 1) * w.stride + w.reach(), w.length);
}

int64_t Axis::most_taps() const {
    const Window &w = window_;
    if (w.adaptive && backward_) return most_sources(1);
    return backward_ ? std::min(ceil_div(w.kernel, w.stride / common_), w.outputs) : std::min(w.kernel, w.length);
}

double Axis::mean_taps() const {
    const double taps = static_cast<double>(std::min(window_.kernel, window_.length));
    return taps * static_cast<double>(window_.outputs) / static_cast<double>(results());
}

Reach Axis::reach(int64_t result) const {
    if (window_.adaptive) {
        const Range all = sources({result, result + 1});
        return {all.begin, all.size(), 0};
    }
    if (backward_) return reach_of_cell(result);
    const bool whole = result >= interior_.begin && result < interior_.end;
    const Range taps = whole ? Range{0, window_.kernel} : window_.valid_taps(result);
    return {window_.cell(result, taps.begin), taps.size(), taps.begin * radix_};
}

// Solves output * stride + tap * dilation = offset. The earliest output is the one with the latest tap.
Reach Axis::reach_of_cell(int64_t cell) const {
    const Window &w = window_;
    const int64_t offset = cell + w.pad_begin;
    if (w.stride == 1 && w.dilation == 1) {  // Wide windows have many border cells, and division is slow.
        const int64_t tap = std::min(offset, w.kernel - 1);
        const int64_t count = tap - std::max<int64_t>(offset - w.outputs + 1, 0) + 1;
        return count > 0 ? Reach{offset - tap, count, tap * radix_} : Reach{};
    }
    if (offset % common_ != 0) return {};
    const int64_t spacing = w.stride / common_;
    const int64_t least = std::max<int64_t>(ceil_div(offset - (w.outputs - 1) * w.stride, w.dilation), 0);
    const int64_t most = std::min(offset / w.dilation, w.kernel - 1);
    const int64_t tap = most - floor_mod(most - offset / common_ * inverse_, spacing);
    if (tap < least) return {};
    return {(offset - tap * w.dilation) / w.stride, (tap - least) / spacing + 1, tap * radix_};
}

}  // namespace pooltune::internal::general
