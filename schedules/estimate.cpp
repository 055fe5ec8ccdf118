// A schedule's time is that of its instructions and that of its memory traffic, which partly overlap.
#include "schedules/estimate.h"

#include <cmath>
#include <limits>

#include "schedules/gpu/schedules.h"
#include "schedules/tiling.h"
#include "schedules/weights.h"

namespace pooltune::internal {
namespace {

double real(int64_t n) {
    return static_cast<double>(n);
}

class Estimate {
public:
    Estimate(const KernelSpec &spec, const Schedule &schedule)
        : spec_(spec),
          s_(schedule),
          tiling_(spec, schedule),
          w_(weights_for(spec.target)),
          backward_(is_backward(spec.pass)),
          gathers_(sends_by_tap(spec)),
          words_(spec.pass == Pass::ForwardTraining || gathers_ ? 2 : 1),
          registers_(std::max(s_.vector_width / machine_lanes(spec), 1)),
          size_(element_bytes(spec.view.dtype) / 4.0) {}

    double item() const {
        double tiles = 1;
        for (const Cut &cut : tiling_.cuts) tiles *= real(cut.count());
        const double elements = real(spec_.view.item_inputs() + spec_.view.item_outputs());
        const double cost = std::hypot(tiles * (tile() + prefetches()), elements * size_ * memory());
        const int64_t units = ceil_div(spec_.view.outer, std::max(s_.group, 1)) * tiling_.parts;
        const double idle = real(round_up(units, 2)) / real(units) * (1 + 0.1 / real(units));
        return cost * (spec_.view.outer * spec_.view.item_inputs() < 16384 ? 1 : idle);
    }

private:
    const Window &window(int axis) const { return spec_.view.windows[axis]; }
    bool is_packed(int axis) const { return axis < tiling_.packed; }
    bool is_cut(int axis) const { return !tiling_.cuts[axis].is_whole(); }
    bool uses_scratch() const { return s_.algorithm == Algorithm::Staged || s_.algorithm == Algorithm::Scatter; }
    // In the machine's own vectors.
    double vectors(const Box &box) const {
        return real(ceil_div(tiling_.run(box), s_.vector_width) * tiling_.runs(box)) * registers_;
    }
    // Trips through a tile's unrolled code.
    double loops() const { return is_packed(0) ? 1 : real(ceil_div(tiling_.cuts[channel_axis].tile, s_.vector_width)); }

    double tile() const {
        switch (s_.algorithm) {
            case Algorithm::Scatter: return scatter();
            case Algorithm::Reduce: return reduce();
            case Algorithm::Broadcast: return with_code(stores() + vectors(tiling_.result) * w_.test * (words_ - 1));
            default:
                if (gathers_ && is_adaptive(spec_.view)) return adaptive_gather();
                return doubles_in_scratch(spec_, s_) ? doubling() : by_axes();
        }
    }

    double prefetches() const {
        if (s_.prefetch == 0) return 0;
        const double lines =
            real(tiling_.elements(tiling_.result)) *
            (1 + real(spec_.view.item_sources(spec_.pass)) / real(spec_.view.item_results(spec_.pass)));
        return lines / (is_packed(0) ? 16 / size_ : s_.vector_width) * w_.prefetch;
    }

    // How many elements of the result lie in a row before the tile jumps elsewhere, or 0 if it never does.
    double piece() const {
        const double run = real(tiling_.run(tiling_.result));
        if (is_packed(0)) return is_cut(0) && tiling_.runs(tiling_.result) > 1 ? run : 0;
        if (is_cut(channel_axis)) return run;
        return uses_scratch() && is_cut(0) ? run * real(tiling_.result[0].size()) : 0;
    }

    // Hardware prefetchers follow a few long streams best. Each run is one, unless the tile is nearly one piece.
    double stream_harm() const {
        const View &view = spec_.view;
        if (s_.algorithm == Algorithm::Reduce) return w_.stream * (is_packed(0) ? s_.group : s_.unroll);
        // Cells a multiple of 1 KB apart share a few cache sets, so a line may be gone before its second vector.
        const bool shares_sets = !is_packed(0) && view.inner * element_bytes(view.dtype) % 1024 == 0;
        const bool half_lines = s_.vector_width * size_ < 16;
        if (s_.algorithm == Algorithm::Staged && shares_sets && half_lines) return w_.staged_conflict;
        if (uses_scratch() || (is_packed(0) && !is_cut(0) && tiling_.run(tiling_.source) <= 32)) return 0;
        double harm = w_.stream * real(tiling_.runs(tiling_.result) + tiling_.runs(tiling_.source));

        if (shares_sets) {
            if (tiling_.source[0].size() > 8 && half_lines) harm += w_.conflict;
            if (tiling_.result[0].size() > 8) harm += w_.conflict;
        }
        return s_.prefetch > 0 && int64_t{s_.prefetch} * 2 <= view.inner * element_bytes(view.dtype)
                   ? harm * w_.near_prefetch
                   : harm;
    }

    // Whether a tile along channels has more rows or planes in one set of the L1 cache than the set can keep.
    bool evicts_itself() const {
        int64_t pitch = spec_.view.inner * element_bytes(spec_.view.dtype);
        for (int axis = 1; axis < max_rank && !is_packed(0); axis++) {
            pitch *= backward_ ? window(axis - 1).outputs : window(axis - 1).length;
            if (pitch % 4096 == 0 && tiling_.source[axis].size() >= 8) return true;
        }
        return false;
    }

    // Per element.
    double memory() const {
        const View &view = spec_.view;
        const double elements = real(view.outer * (view.item_inputs() + view.item_outputs())) * size_;
        const bool is_large = elements > 500'000;
        const bool is_huge = elements > 6'000'000;
        double cost = is_large ? w_.large : w_.small;
        if (piece() > 0) cost *= 1 + (is_large ? w_.jump_large : w_.jump_small) / (piece() * size_);
        // With scratch memory in between, loads and stores take turns instead of overlapping.
        if (is_large && uses_scratch()) cost *= w_.burst;
        // Cores that share out a row's channels fetch each other's cache lines.
        if (tiling_.split_axis == channel_axis && tiling_.parts > 1 && view.outer == 1) cost *= w_.rival;
        if (is_large && s_.prefetch == 0) cost *= backward_ ? w_.unfetched_backward : w_.unfetched;
        if (is_huge && s_.prefetch == 0) cost *= w_.unfetched_huge;
        // Along rows there are few streams, so each must be fetched far ahead to hide the wait for main memory. That
        // starts well below the size of the last cache, which others share. Scatter is too slow to notice.
        if (elements > 2'250'000 && is_packed(0)) {
            if (s_.prefetch == 0 && s_.algorithm != Algorithm::Scatter) cost *= w_.unfetched_rows;
            if (s_.prefetch > 0 && s_.prefetch < 4096) cost *= w_.short_prefetch;
        }
        return cost * (1 + stream_harm() * (is_huge ? w_.stream_huge : 1));
    }

    double join() const {
        return gathers_ ? w_.test : words_ == 2 ? w_.argmax : spec_.view.op == Op::Max ? w_.max : w_.add;
    }

    double load() const {
        return w_.load + (spec_.view.dtype == DataType::BF16 && !splits_pairs(spec_, s_) ? w_.widen : 0);
    }

    double stores() const {
        const bool ragged = is_packed(0) && tiling_.cuts[tiling_.packed - 1].is_ragged() && !spec_.view.varies();
        const bool masked = ragged || tiling_.run(tiling_.result) < s_.vector_width;
        const double saved = spec_.pass == Pass::ForwardTraining ? w_.pack : 0;
        return vectors(tiling_.result) * ((masked ? w_.masked_store : w_.store) + saved);
    }

    // Gathering makes all of its tests in one stage. For each vector of columns.
    double column_cost() const {
        const double rows = real(window(1).kernel * window(2).kernel) / real(window(1).stride * window(2).stride);
        const double tests = copies_outputs(spec_, s_) ? real(window(0).stride) : real(window(0).kernel);
        if (!is_packed(1))
            return rows * tests * w_.test * (spec_.view.taps() > vector_registers(spec_.target) ? w_.many_tests : 1);
        const double phases = real(window(1).stride);  // Lanes differ in phase, so each computes all.
        return rows * phases * (tests * w_.test + 2 * (phases == 1 ? w_.load : w_.shuffle));
    }

    // What it takes to bring `taps` taps along the lanes together, for each vector of results.
    double moves(int axis, double taps, bool from_tensor) const {
        const Window &w = window(axis);
        const double run = real(ceil_div(tiling_.run(tiling_.result), s_.vector_width));
        const bool is_even = tiling_.run(tiling_.result) % s_.vector_width == 0 && spec_.view.inner == 1;
        const double words = from_tensor || gathers_ ? 1 : words_;
        if (copies_outputs(spec_, s_)) return 2 * w_.shift / real(window(1).stride);
        if (from_tensor && axis == 0 && loads_by_phase(spec_, s_)) {
            const double loads = real(round_up(w.kernel, w.stride));
            return loads * w_.load + taps * w_.phase * real(w.stride) / 2 + (w.is_clipped() ? w_.masked_load / run : 0);
        }
        if (w.stride > 1) {
            const double each = is_even && !is_packed(1) ? w_.shift * 0.7 : w_.shuffle * (is_packed(1) ? 1.5 : 1);
            return each * words * (backward_ ? taps : taps * real(w.stride) / 2);
        }
        const double masks = !w.is_clipped() ? 0 : is_packed(axis + 1) ? 1 : 1 / run;
        const double loaded = from_tensor ? std::min(taps, 3.0) : 1;
        const double shift = is_even || run > 4 ? w_.shift : w_.shuffle;
        return (from_tensor ? loaded * w_.load + masks * w_.masked_load * 2 : 0) +
               (taps - loaded) * shift * words_ / (gathers_ ? 2 : 1);
    }

    // For each vector of `axis`'s results.
    double axis_cost(int axis, bool from_tensor) const {
        const Window &w = window(axis);
        if (w.adaptive) {
            const double taps = backward_ ? real(w.outputs) / real(w.length) + 1 : real(w.kernel);
            return taps * (join() + (is_packed(axis) ? w_.shuffle * words_ * taps / 2 : 0));
        }
        if (gathers_ && axis > 0) return axis == 1 ? column_cost() : 0;
        double joins = std::max((backward_ ? real(w.kernel) / real(w.stride) : real(w.kernel)) - 1, 0.0);
        const double each = gathers_ ? w_.add : join();
        if (is_packed(axis)) {
            if (uses_doubling(w) && !gathers_) joins = 1.9 * std::log(joins + 1);
            return joins * each + moves(axis, joins + 1, from_tensor && !gathers_);
        }
        const double tile = real(tiling_.cuts[axis].tile);
        const double border = moving_border(axis) && (spec_.view.op == Op::Avg || backward_) ? 2 / tile : 0;
        if (s_.sharing == Sharing::None) return joins * each + border;
        const double least = w.kernel == 3 ? 1.5 : 1 + 2 * real(w.stride);
        return std::min(joins, least + (joins - least) / tile) * each * w_.blocks + border;
    }

    bool moving_border(int axis) const {
        const bool is_first_cut =
            std::none_of(tiling_.cuts.begin(), tiling_.cuts.begin() + axis, [](auto &cut) { return !cut.is_whole(); });
        const Window &w = window(axis);
        const bool has_border = backward_ ? w.kernel != w.stride : w.is_clipped();
        return has_border && is_cut(axis) && !(s_.borders == Borders::Peeled && is_first_cut);
    }

    // Values that wait in registers for a later row or plane of the tile.
    double live() const {
        double values = gathers_ ? real(spec_.view.taps()) : 2;
        double line = registers_ * words_;
        for (int axis = tiling_.packed; axis < max_rank; axis++) {
            const Window &w = window(axis);
            const int64_t shared = backward_ ? ceil_div(w.kernel, w.stride) : w.kernel - w.stride + 1;
            if (tiling_.result[axis].size() > 1) values += line * real(std::max<int64_t>(shared - 1, 0));
            line *= real(tiling_.result[axis].size());
        }
        return values * (is_packed(0) && axis_order(spec_, s_).front() != 0
                             ? 1 + real(tiling_.run(tiling_.source) / s_.vector_width) / 2
                             : 1);
    }

    double by_axes() const {
        const bool staged = s_.algorithm == Algorithm::Staged;
        const std::vector<int> order = axis_order(spec_, s_);
        Box box = tiling_.source;
        double read = 1;
        for (int axis = 0; axis < max_rank && !staged; axis++) read *= share_read(spec_, tiling_, axis);
        const double read_all = read * vectors(box);
        double cost = stores();
        if (!is_packed(order.front()) || gathers_) cost += read_all * load() * (gathers_ ? 2.5 : 1);
        if (!staged && evicts_itself()) cost += read_all * w_.evicted / registers_ / words_;
        if (is_packed(0) && moving_border(tiling_.packed - 1)) cost += read_all * w_.moving_mask * words_;
        for (const int axis : order) {
            box[axis] = tiling_.result[axis];
            if (!staged) read /= share_read(spec_, tiling_, axis);
            const double scratch = staged && axis != order.back() ? w_.scratch * words_ : 0;
            cost += read * vectors(box) * (axis_cost(axis, axis == order.front()) + scratch);
            if (staged)
                cost += vectors(box) /
                        real(is_packed(axis) ? tiling_.run(box) / s_.vector_width + 1 : box[axis].size()) * w_.loop;
        }
        if (reads_xy(spec_.view.op, spec_.pass))
            cost += vectors(tiling_.source) * real(spec_.view.taps()) * 2 * w_.test;
        if (takes_logarithms(spec_)) cost += read_all * w_.power * (backward_ ? real(spec_.view.taps()) : 1);
        if (gathers_ && order.size() == 1) cost += vectors(tiling_.source) * column_cost();
        if (staged) return cost + w_.stage;

        const double spare = live() - (vector_registers(spec_.target) - 4);
        cost += std::max(spare, 0.0) / live() * vectors(tiling_.source) * read * words_ * w_.spill;
        double pointers = words_;  // Each clamp at run time makes addresses that are no constant apart.
        for (int axis = tiling_.packed; axis < max_rank; axis++) {
            if (moving_border(axis)) pointers *= std::min(real(tiling_.source[axis].size()), 3.0);
        }
        return with_code(cost + pointers * w_.clamp + std::max(pointers - 10, 0.0) * loops() * w_.pointer);
    }

    // Long code is slow to compile, and overflows the cache of decoded instructions.
    double with_code(double cost) const {
        const double code = cost / loops() * (s_.borders == Borders::Peeled ? 2 : 1);
        return (cost + w_.tile + loops() * w_.loop) * (1 + code * w_.code);
    }

    double doubling() const {
        const double joins = 1.9 * std::log(real(window(0).kernel));
        return vectors(tiling_.source) * joins * (join() + w_.scratch * words_) + stores() + w_.stage * joins;
    }

    double adaptive_gather() const {
        return vectors(tiling_.result) * real(adaptive_readers(spec_.view)) * (w_.test + w_.load) + stores();
    }

    double scatter() const {
        const double ways = is_packed(0) ? (s_.group == 0 ? 4 : s_.group) : real(tiling_.run(tiling_.source));
        const double adds = real(tiling_.elements(tiling_.source)) * w_.scatter * (1 + w_.scatter_wait / ways);
        return adds * (scatters_in_place(spec_, s_) ? w_.in_place : 1) + vectors(tiling_.source) * w_.target +
               vectors(tiling_.result) * w_.scratch + stores();
    }

    double reduce() const {
        const ReduceShape shape(spec_, s_);
        const double members = shape.members, unroll = real(shape.lines_per_step);
        const double line = real(ceil_div(tiling_.cuts[channel_axis].tile * shape.fold, s_.vector_width)) * registers_;
        const double chains = std::min(line * members * unroll, 12.0);
        const auto passes = [](int64_t turns) { return real(turns == 0 ? 0 : turns + 1); };  // Over a loop's totals.
        const double accumulate = passes(ReduceShape::turns(shape.rows, shape.rows_per_step)) +
                                  passes(ReduceShape::turns(shape.lines, shape.lines_per_step)) * real(shape.rows);
        double lines =
            real(shape.rows * (shape.lines + (shape.has_tail ? 1 : 0))) * (load() + join() + w_.chain / chains);
        if (line * members * words_ > 14) lines += accumulate * w_.scratch * words_;
        double tree = (join() + w_.shift) * words_ * w_.tree * (1 + w_.tree_wait / members);
        if (takes_logarithms(spec_)) tree += w_.power * w_.tree_wait / members;
        return (line * lines + (is_packed(0) ? tree * real(spec_.view.inner) : 0)) * real(tiling_.cuts[0].tile) +
               w_.tile;
    }

    const KernelSpec &spec_;
    const Schedule &s_;
    Tiling tiling_;
    Weights w_;
    bool backward_, gathers_;
    double words_;      // Registers that a value takes with its position.
    double registers_;  // That one of the schedule's vectors takes.
    double size_;       // Of an element, against an f32.
};

}  // namespace

double estimated_cost(const KernelSpec &spec, const Schedule &schedule) {
    if (schedule.algorithm == Algorithm::General) return std::numeric_limits<double>::infinity();
    if (is_gpu(spec.target)) return gpu::estimated_cost(spec, schedule);
    return Estimate(spec, schedule).item();
}

}  // namespace pooltune::internal
