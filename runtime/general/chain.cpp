#include "runtime/general/chain.h"

#include <cmath>

namespace pooltune::internal::general {
namespace {

// Each costs about this many taps, beside the overhead of its results, to keep in scratch.
constexpr double intermediate_overhead = 1;

struct Factor {
    Window window;
    int64_t radix;
};

double cost(const Window &w) {
    return static_cast<double>(w.outputs) * (static_cast<double>(w.kernel) + result_overhead + intermediate_overhead);
}

// How many spans a window should be cut into. Those of a sum must not overlap, so they have to divide it.
int64_t spans_for(int64_t kernel, Op op) {
    const auto root = static_cast<int64_t>(std::sqrt(static_cast<double>(kernel)));
    const int64_t wanted = std::min<int64_t>(root, 6);
    if (op == Op::Max) return wanted;
    for (int64_t spans = wanted; spans > 1; spans--) {
        if (kernel % spans == 0) return spans;
    }
    for (int64_t spans = wanted + 1; spans <= std::min<int64_t>(root, 256); spans++) {
        if (kernel % spans == 0) return spans;
    }
    return 1;
}

// A window is a few spans, and spans are narrower windows at stride 1 that neighbouring outputs share. The first span
// that holds a window's maximum also holds its first maximum, so ties survive. Returns the cost of what it appends.
double append_factors(const Window &w, int64_t radix, Op op, std::vector<Factor> &factors) {
    const int64_t spans = w.dilation == 1 ? spans_for(w.kernel, op) : 1;
    if (spans > 1) {
        const int64_t spacing = w.kernel / spans;
        const int64_t width = w.kernel - (spans - 1) * spacing;
        const int64_t pad = std::min(w.pad_begin, width - 1);  // Spans further out hold only padding.
        const Window span{.length = w.length, .outputs = w.length + pad, .kernel = width, .pad_begin = pad};
        const Window across{.length = span.outputs,
                            .outputs = w.outputs,
                            .kernel = spans,
                            .stride = w.stride,
                            .dilation = spacing,
                            .pad_begin = w.pad_begin - pad};
        const auto before = std::ssize(factors);
        const double total = append_factors(span, radix, op, factors) + cost(across);
        if (total < cost(w)) {
            factors.push_back({across, radix * spacing});
            return total;
        }
        factors.erase(factors.begin() + before, factors.end());
    }
    factors.push_back({w, radix});
    return cost(w);
}

Variant variant_for(const View &view, Pass pass, const Stage::Axes &axes, bool first, int64_t stages) {
    const bool backward = pass == Pass::Backward;
    const int64_t taps = axes[0].most_taps() * axes[1].most_taps() * axes[2].most_taps();
    if (view.op == Op::Max) {
        if (pass == Pass::Forward) return {taps > max_listed_taps ? Routine::LongMax : Routine::Max};
        return {backward ? Routine::Route
                : first  ? Routine::Argmax
                         : Routine::ArgmaxAgain,
                position_bytes(view.taps())};
    }
    // The errors of successive sums add up, so stages share the allowance.
    if (taps * stages > max_plain_terms) {
        return {backward ? Routine::PreciseShare : Routine::PreciseSum};
    }
    return {backward ? Routine::Share : Routine::Sum};
}

// Width comes first, which keeps the first maximum in row-major order.
std::vector<Stage::Axes> separate_axes(const View &view, Pass pass) {
    const bool backward = pass == Pass::Backward;
    const auto unchanged = [&](int64_t length) { return Axis({.length = length, .outputs = length}, backward); };
    Stage::Axes axes{unchanged(view.windows[0].length), unchanged(view.windows[1].length),
                     unchanged(view.windows[2].length)};
    std::vector<Stage::Axes> stages;
    std::vector<Factor> factors;
    int64_t radix = 1;
    for (int a = 0; a < max_rank; radix *= view.windows[a++].kernel) {
        const Window &w = view.windows[a];
        if (a > 0 && w.is_identity() && w.pad_begin == 0) continue;
        factors.clear();
        append_factors(w, radix, view.op, factors);
        for (const Factor &factor : factors) {
            const Weights weights = &factor == &factors.back() ? Weights::of(view, a) : Weights{};
            axes[a] = Axis(factor.window, backward, factor.radix, weights);
            stages.push_back(axes);
        }
        axes[a] = unchanged(w.outputs);
    }
    if (backward) std::reverse(stages.begin(), stages.end());
    return stages;
}

double cost(const Stage::Axes &axes) {
    double results = 1;
    double taps = 1;
    for (const Axis &axis : axes) {
        results *= static_cast<double>(axis.results());
        taps *= axis.mean_taps();
    }
    if (taps > max_plain_terms) taps *= 2;  // Such windows go to the rare gathers, which are slower.
    return results * (taps + result_overhead + intermediate_overhead);
}

Chain make_chain(const View &view, Pass pass, Target target, const std::vector<Stage::Axes> &stages) {
    Chain chain;
    chain.reserve(stages.size());
    for (const Stage::Axes &axes : stages) {
        chain.emplace_back(axes, target, variant_for(view, pass, axes, chain.empty(), std::ssize(stages)));
    }
    return chain;
}

}  // namespace

Stage::Axes whole_axes(const View &view, Pass pass) {
    const Windows &w = view.windows;
    const auto axis = [&](int a, int64_t radix) {
        return Axis(w[a], pass == Pass::Backward, radix, Weights::of(view, a));
    };
    return {axis(0, 1), axis(1, w[0].kernel), axis(2, w[0].kernel * w[1].kernel)};
}

Chain single_stage(const View &view, Pass pass, Target target) {
    return make_chain(view, pass, target, {whole_axes(view, pass)});
}

Chain cheapest_chain(const View &view, Pass pass, Target target) {
    // A caller's positions need not agree from one window to the next, so they cannot be followed axis by axis.
    if (view.op == Op::Max && pass == Pass::Backward) return single_stage(view, pass, target);
    const Stage::Axes whole = whole_axes(view, pass);
    const std::vector<Stage::Axes> stages = separate_axes(view, pass);
    double total = 0;
    for (const Stage::Axes &axes : stages) total += cost(axes);
    return make_chain(view, pass, target, total < cost(whole) ? stages : std::vector{whole});
}

}  // namespace pooltune::internal::general
