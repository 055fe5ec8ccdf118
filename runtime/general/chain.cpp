#include "runtime/general/chain.h"

#include <cmath>

namespace pooltune::internal::general {
namespace {

// Each costs about this many taps, beside the overhead of its results, to keep in scratch.
constexpr double intermediate_overhead = 1;
constexpr double call_overhead = 100;
constexpr int max_streams = 32;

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
    const int64_t spans = w.dilation == 1 && !w.adaptive ? spans_for(w.kernel, op) : 1;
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

// Windows that lie end to end share nothing, but in blocks they read fewer streams at once. Returns those blocks'
// width, or 1.
int64_t block_width(const Window &w) {
    if (w.kernel <= max_streams / 2 || w.stride != w.kernel || w.dilation > 1 || w.is_clipped()) return 1;
    int64_t width = max_streams / 2;
    while (w.kernel % width != 0) width--;
    return width;
}

// At most, from the first tap of a window to its last.
int64_t tap_span(const Work &work) {
    const Extents sources = Operands(work).sources();
    int64_t span = 0;
    int64_t stride = sources[lane_dimension];
    for (int a = 0; a < max_rank; stride *= sources[++a]) {
        const Window &w = work.view.windows[a];
        span += (std::min(w.adaptive && work.is_backward() ? w.outputs : w.reach(), sources[a + 1]) - 1) * stride;
    }
    return span;
}

bool may_list(const Work &work, int64_t taps, int64_t stages) {
    const View &view = work.view;
    if (tap_span(work) > max_listed_span) return false;
    if (is_max(work.routine)) return taps <= max_listed_taps;
    // The errors of successive sums add up, so stages share the allowance.
    if (!is_integer(view.dtype)) return taps * stages <= max_plain_terms;
    const double most = view.divisor == Divisor::Number ? view.divisor_number : static_cast<double>(view.taps());
    return integer_sum_bytes(taps) == 2 && most >= 1 && most <= max_listed_divisor && most == std::floor(most);
}

std::optional<Code> code_for(const Work &work, const Stage::Axes &axes, int64_t stage, int64_t stages) {
    const int64_t taps = axes[0].most_taps() * axes[1].most_taps() * axes[2].most_taps();
    Variant variant = work.variant(Walk::List);
    if (stage > 0) variant.from = work.partial_type();
    if (stage < stages - 1) variant.to = work.partial_type();
    if (stage > 0 && work.routine == Routine::Argmax) variant.routine = Routine::ArgmaxAgain;
    const bool sums_integers = work.routine == Routine::Sum && is_integer(variant.from);
    if (sums_integers) variant.bytes = integer_sum_bytes(taps);
    if (may_list(work, taps, stages)) {
        if (auto code = Code::find(work, variant)) return code;
    }
    variant.walk = Walk::Loops;
    if (sums_integers) variant.bytes = std::max<int>(variant.bytes, sizeof(int32_t));
    return Code::find(work, variant);
}

// Only with the width first is the first maximum that of row-major order.
std::vector<Stage::Axes> separate_axes(const Work &work, const std::array<int, max_rank> &order) {
    const View &view = work.view;
    const bool backward = work.is_backward();
    const auto unchanged = [&](int64_t length) { return Axis({.length = length, .outputs = length}, backward); };
    Stage::Axes axes{unchanged(view.windows[0].length), unchanged(view.windows[1].length),
                     unchanged(view.windows[2].length)};
    std::vector<Stage::Axes> stages;
    std::vector<Factor> factors;
    const std::array<int64_t, max_rank> radix{1, view.windows[0].kernel,
                                              view.windows[0].kernel * view.windows[1].kernel};
    const bool reads_in_blocks = view.inner >= long_cell && (backward || !Code::find(work, work.variant(Walk::Column)));
    for (const int a : order) {
        const Window &w = view.windows[a];
        if (a > 0 && w.is_identity() && w.pad_begin == 0) continue;
        factors.clear();
        if (const int64_t width = reads_in_blocks && a == 0 ? block_width(w) : 1; width > 1) {
            const int64_t blocks = w.kernel / width;
            factors.push_back({{w.length, w.outputs * blocks, width, width}, 1});
            factors.push_back({{w.outputs * blocks, w.outputs, blocks, blocks}, width});
        } else {
            append_factors(w, radix[a], view.op, factors);
        }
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

double cost(const View &view, const Stage::Axes &axes) {
    double results = 1;
    double taps = 1;
    double calls = 1;
    for (const Axis &axis : axes) {
        results *= static_cast<double>(axis.results());
        taps *= axis.mean_taps();
        if (axis.window().adaptive) calls *= static_cast<double>(std::min(axis.results(), 2 * axis.window().outputs));
    }
    // Such windows go to the rare gathers, or read more streams than caches and prefetchers can hold.
    if (taps > (view.inner >= long_cell ? max_streams : max_plain_terms)) taps *= 2;
    // Each adaptive window takes a call, which only its lanes share.
    const int64_t vectors = ceil_div(view.inner >= min_lanes ? view.inner : std::min<int64_t>(view.outer, 64), 16);
    return results * (taps + result_overhead + intermediate_overhead) +
           (is_adaptive(view) ? calls * call_overhead / static_cast<double>(vectors) : 0);
}

Chain make_chain(const Work &work, const std::vector<Stage::Axes> &stages) {
    Chain chain;
    chain.reserve(stages.size());
    for (const Stage::Axes &axes : stages) {
        const std::optional<Code> code = code_for(work, axes, std::ssize(chain), std::ssize(stages));
        if (!code) return {};
        chain.emplace_back(axes, work, *code);
    }
    return chain;
}

// A caller's positions need not agree from one window to the next, so they cannot be followed axis by axis. Nor can
// an integer's divisor be applied that way.
bool is_separable(const Work &work) {
    if (work.routine == Routine::Route || work.routine == Routine::PowerSum || reads_own(work.routine)) return false;
    return is_max(work.routine) || !is_integer(work.view.dtype);
}

}  // namespace

Stage::Axes whole_axes(const Work &work) {
    const Windows &w = work.view.windows;
    const auto axis = [&](int a, int64_t radix) {
        return Axis(w[a], work.is_backward(), radix, Weights::of(work.view, a));
    };
    return {axis(0, 1), axis(1, w[0].kernel), axis(2, w[0].kernel * w[1].kernel)};
}

Chain single_stage(const Work &work) {
    return make_chain(work, {whole_axes(work)});
}

Chain cheapest_chain(const Work &work) {
    if (!is_separable(work)) return single_stage(work);
    const std::vector<Stage::Axes> stages = separate_axes(work, {0, 1, 2});
    double total = 0;
    for (const Stage::Axes &axes : stages) total += cost(work.view, axes);
    const double whole = cost(work.view, whole_axes(work));
    if (total >= whole) return single_stage(work);
    Chain chain = make_chain(work, stages);
    // The stages that a 16-bit type lacks can be worth converting it for.
    return chain.empty() && (work.value_bytes() != 2 || whole < 3 * total) ? single_stage(work) : chain;
}

Chain rows_first_chain(const Work &work) {
    const Windows &w = work.view.windows;
    const bool leaves_few = w[1].outputs * w[2].outputs * 2 <= w[1].length * w[2].length;
    if (!leaves_few || !is_separable(work) || finds_positions(work.routine)) return {};
    return make_chain(work, separate_axes(work, {2, 1, 0}));
}

}  // namespace pooltune::internal::general
