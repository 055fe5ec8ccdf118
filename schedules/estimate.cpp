#include "schedules/estimate.h"

#include <cmath>
#include <limits>

#include "schedules/gpu/schedules.h"
#include "schedules/tiling.h"

namespace pooltune::internal {
namespace {

double real(int64_t n) {
    return static_cast<double>(n);
}

class Estimate {
public:
    Estimate(const KernelSpec &spec, const Schedule &schedule)
        : spec_(spec), s_(schedule), tiling_(spec, schedule), masks_(spec.target == Target::X86_64_V4) {}

    double item() const {
        double tiles = 1;
        for (const Cut &cut : tiling_.cuts) tiles *= real(cut.count());
        const double cost = tiles * tile() + real(spec_.view.item_inputs() + spec_.view.item_outputs()) * memory();
        const int64_t units = ceil_div(spec_.view.outer, std::max(s_.group, 1)) * tiling_.parts;
        const double idle = real(round_up(units, 2)) / real(units) * (1 + 0.1 / real(units));
        return cost * (spec_.view.outer * spec_.view.item_inputs() < 16384 ? 1 : idle);
    }

private:
    double tile() const {
        switch (s_.algorithm) {
            case Algorithm::Scatter: return scatter();
            case Algorithm::Reduce: return reduce();
            case Algorithm::Broadcast: return 6 + vectors(tiling_.result) * (2 + vectors(tiling_.result) / 500);
            default: return by_axes();
        }
    }

    // Per element. Hardware prefetchers follow a few long streams best.
    double memory() const {
        const Cut &channels = tiling_.cuts[channel_axis];
        const double jumps = channels.is_whole() ? 0 : 24 / real(channels.tile);
        const bool is_large = spec_.view.outer * (spec_.view.item_inputs() + spec_.view.item_outputs()) > 900'000;
        const int best_prefetch = !is_large || s_.algorithm == Algorithm::Reduce ? 0 : tiling_.packed > 0 ? 4096 : 1024;
        const double late = s_.prefetch == best_prefetch   ? 1
                            : s_.prefetch > 0              ? 1.03
                            : spec_.pass == Pass::Backward ? 1.5
                                                           : 1.1;
        // Along channels, each cell of a tile is a stream of its own, and stores want their lines in order.
        const double streams =
            tiling_.packed == 0 && s_.algorithm == Algorithm::Separable && spec_.pass == Pass::Backward
                ? real(tiling_.result[0].size()) / real(tiling_.cuts[0].phase)
                : 1;
        // With scratch memory in between, loads and stores take turns instead of overlapping.
        const double bursts =
            is_large && (s_.algorithm == Algorithm::Staged || s_.algorithm == Algorithm::Scatter) ? 1.5 : 1;
        // Cores that share out a row's channels fetch each other's cache lines.
        const double rivals = tiling_.split_axis == channel_axis && spec_.view.outer == 1 ? 1.8 : 1;
        return (is_large ? 0.7 : 0.35) * (1 + jumps * (is_large ? 4 : 0.3)) * late * rivals * bursts *
               (1 + std::min(streams - 1, 2.0) / 12);
    }

    double vectors(const Box &box) const {
        return real(ceil_div(tiling_.run(box), s_.vector_width) * tiling_.runs(box));
    }
    double shuffle() const { return masks_ ? 1.5 : 3; }

    double join(int64_t at_once) const {
        if (spec_.pass == Pass::ForwardTraining) return masks_ ? 4 : 6;
        if (spec_.view.op == Op::Avg) return 1;
        if (spec_.pass == Pass::Backward) return masks_ ? 2 : 3;
        return s_.compare == Compare::Keys ? (masks_ ? 1.5 : 1) : at_once > 2 ? 2 : 3;
    }

    // Gathering makes all of its compares in one stage.
    double column_cost() const {
        const Windows &w = spec_.view.windows;
        const double rows = real(w[1].kernel * w[2].kernel) / real(w[1].stride * w[2].stride);
        if (tiling_.packed < 2) return rows * real(w[0].kernel) * join(2);
        const double phases = real(w[1].stride);  // Lanes differ in phase, so each computes all.
        return rows * phases * (real(w[0].kernel) * join(2) + (w[1].stride == 1 ? 2 : 2 * shuffle()));
    }

    // For each vector of `axis`'s results.
    double axis_cost(int axis) const {
        const Window &w = spec_.view.windows[axis];
        const bool backward = spec_.pass == Pass::Backward;
        const double taps = backward ? real(w.kernel) / real(w.stride) : real(w.kernel);
        double joins = std::max(taps - 1, 0.0);
        if (backward && spec_.view.op == Op::Max && axis > 0) return axis == 1 ? column_cost() : 0;
        if (axis < tiling_.packed) {
            if (uses_doubling(w) && !(backward && spec_.view.op == Op::Max)) joins = 1.9 * std::log(taps);
            const double sources =
                w.stride == 1 ? joins
                              : (joins + 1) * (backward ? 1 : real(w.stride) / 2 + (tiling_.packed > 1 ? 0.5 : 0));
            return joins * join(w.kernel) +
                   sources * shuffle() * (spec_.pass == Pass::ForwardTraining && axis > 0 ? 2 : 1);
        }
        const Cut &cut = tiling_.cuts[axis];
        const bool peeled = s_.borders == Borders::Peeled && axis == first_cut();
        const bool selects = w.is_clipped() && !cut.is_whole() && !peeled && (spec_.view.op == Op::Avg || backward);
        const double border = selects ? 2 / real(cut.tile) : 0;
        if (s_.sharing == Sharing::None) return joins * join(w.kernel) + border;
        const double each = w.kernel == 3 ? 1.5 : 1 + 2 * real(w.stride);
        return std::min(joins, each + (joins - each) / real(cut.tile)) * join(2) * 1.01 + border;
    }

    int first_cut() const {
        int axis = 0;
        while (axis < max_rank && tiling_.cuts[axis].is_whole()) axis++;
        return axis;
    }

    double by_axes() const {
        const bool staged = s_.algorithm == Algorithm::Staged;
        const double loops = tiling_.packed > 0 ? 1 : real(ceil_div(tiling_.cuts[channel_axis].tile, s_.vector_width));
        const double words = spec_.pass == Pass::Forward || spec_.view.op == Op::Avg ? 1 : 2;
        Box box = tiling_.source;
        double read = 1;
        for (int axis = 0; axis < max_rank && !staged; axis++) read *= share_read(spec_, tiling_, axis);
        double cost = read * vectors(box) * (s_.compare == Compare::Keys ? 4 : 1);
        double live = 0;
        for (const int axis : axis_order(spec_, s_)) {
            box[axis] = tiling_.result[axis];
            if (!staged) read /= share_read(spec_, tiling_, axis);
            cost += read * vectors(box) * (axis_cost(axis) + (staged ? 2 * words : 0));
            live = std::max(live, read * vectors(box) / loops * words);
        }
        cost += vectors(box) * (words + (s_.compare == Compare::Keys ? 3 : 0));
        if (staged) return cost * (tiling_.packed > 0 ? 1.35 : 1.15) + 20;
        const double spills = std::max(live - (masks_ ? 26 : 12), 0.0) * 2 * loops;
        double pointers = 1;  // Each clamp at run time makes addresses that are no constant apart.
        for (int axis = tiling_.packed; axis < max_rank; axis++) {
            const bool peeled = s_.borders == Borders::Peeled && axis == first_cut();
            const Window &w = spec_.view.windows[axis];
            const bool clamps = spec_.pass == Pass::Backward ? w.kernel != w.stride : w.is_clipped();
            if (clamps && !peeled && !tiling_.cuts[axis].is_whole())
                pointers *= std::min(real(tiling_.source[axis].size()), 3.0);
        }
        const double addresses = pointers * words * 2 + std::max(pointers * words - 10, 0.0) * loops;
        const double code = cost / loops * (s_.borders == Borders::Peeled ? 1.5 : 1);
        return (cost + spills + addresses + 8) * (1 + code / (tiling_.packed > 0 ? 5000 : 1200));
    }

    double scatter() const {
        const double waits = tiling_.packed == 0 ? 1 : s_.group == 0 ? 1.5 : 1 + 2 / real(s_.group);
        return real(tiling_.elements(tiling_.source)) * 5 * waits + vectors(tiling_.source) * 14 +
               vectors(tiling_.result) * 4;
    }

    double reduce() const {
        const double chains = std::min(vectors(tiling_.result) * std::max(s_.group, 1) * std::max(s_.unroll, 1), 12.0);
        const double streams = s_.lanes == Lanes::Channels ? s_.unroll : s_.group;
        const double accumulate = vectors(tiling_.result) > 16 ? 2.0 / std::max(s_.unroll, 1) : 0;
        const double lines = vectors(tiling_.source) * (1 + join(s_.unroll) + accumulate + 6 / chains + streams / 50);
        const double tree = tiling_.packed == 0 ? 0 : (2 * join(2) + 2 * shuffle()) * (1 + 4.0 / std::max(s_.group, 1));
        return lines + tree * real(tiling_.packed == 0 ? 0 : spec_.view.inner) + 6;
    }

    const KernelSpec &spec_;
    const Schedule &s_;
    Tiling tiling_;
    bool masks_;
};

}  // namespace

double estimated_cost(const KernelSpec &spec, const Schedule &schedule) {
    if (schedule.algorithm == Algorithm::General) return std::numeric_limits<double>::infinity();
    if (is_gpu(spec.target)) return gpu::estimated_cost(spec, schedule);
    return Estimate(spec, schedule).item();
}

}  // namespace pooltune::internal
