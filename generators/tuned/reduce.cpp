// The forward passes of global pooling and of other large windows, each window on its own and in the order of memory.
//
// A *line* is a block of channels at one cell, or with lanes along rows, a vector's width of cells. Lines are joined
// lane by lane; then, along rows, a tree of shuffles joins the lanes of several *members* at once. Those are the items
// of a group, or the windows of a tile.
#include <utility>

#include "generators/tuned/tile.h"
#include "generators/tuned/windows.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::LoopLevel;

// A float sum's error grows with its length, so longer ones are nested. Five levels of these stay well within 1e-5.
constexpr int64_t max_sum_steps = 32;
// Of the machine's own. With twice as many, LLVM takes minutes over some loops.
constexpr int max_unrolled_vectors = 16;

class Reduction {
public:
    explicit Reduction(const KernelIo &io)
        : io_(io),
          view_(io.spec.view),
          tiling_(io.spec, io.schedule),
          shape_(io.spec, io.schedule),
          lanes_(io.schedule.vector_width),
          group_(std::max(io.schedule.group, 1)),
          channels_(tiling_.cuts[channel_axis].tile),
          line_{shape_.fold * channels_, lanes_} {}

    void build() {
        const Series rows{
            shape_.rows, shape_.rows_per_step, view_.windows[0].kernel,
            [&](const Expr &, const Expr &row, int64_t, const LoopLevel &level) { return whole_row(row, level); }};
        Func joined("joined");
        joined(lane_, vector_, member_, tile_, groups_) =
            prefetching(join(io_.reducer(), parts(rows, 0, each_tile_)).moved(cell_in_fold())).tuple();
        Func totals("totals");  // By member, then cell within the fold, then channel.
        if (shape_.fold == 1) {
            totals = joined;
        } else {
            schedule_line(joined, each_tile_);
            const Expr slot = i_ % constant(line_.length);
            const Expr member = clamp(i_ / constant(line_.length), 0, shape_.members - 1);
            totals(i_, tile_, groups_) = joined(slot % lanes_, slot / lanes_, member, tile_, groups_);
            for (int64_t width = shape_.fold / 2; width >= 1; width /= 2) totals = halve(totals, width);
        }
        store(totals);
    }

private:
    // The rows of a window, or the lines of a row. `piece` also gets its place among those of one step.
    struct Series {
        int64_t count, per_step, taps_apart;
        std::function<Partial(const Expr &row, const Expr &index, int64_t place, const LoopLevel &)> piece;
    };

    // Tiles are numbered through all axes, of which the one that threads share comes last.
    int64_t tiles_within(int axis) const {
        int64_t tiles = 1;
        for (int other = 0; other <= channel_axis; other++) {
            if (other != tiling_.split_axis && (other < axis || axis == tiling_.split_axis))
                tiles *= tiling_.cuts[other].count();
        }
        return tiles;
    }

    Expr origin(int axis, const Expr &tile) const {
        const Cut &cut = tiling_.cuts[axis];
        Expr number = tile / constant(tiles_within(axis));
        if (axis != tiling_.split_axis) number = number % constant(cut.count());
        return min(number * constant(cut.tile), constant(cut.last_origin()));
    }

    Expr output(int axis) const { return origin(axis, tile_) + (axis == 0 && group_ == 1 ? Expr(member_) : 0); }

    // How many taps this member's window has along an axis.
    Expr taps(int axis) const {
        const Window &w = view_.windows[axis];
        return w.adaptive ? last_tap(w, output(axis)) + 1 - first_tap(w, output(axis)) : constant(w.kernel);
    }

    Expr tap_of_row(int axis, const Expr &row) const {
        return axis == 1 ? row % constant(view_.windows[1].kernel) : row / constant(view_.windows[1].kernel);
    }

    Expr cell_in_fold() const {
        return shape_.fold == 1 ? 0 : lane_quotient(line_.first_of(vector_) + lane_, channels_);
    }

    // The line at `tap` of `row`. Positions leave out cell_in_fold(), which is added once at the end.
    Partial line(const Expr &row, const Expr &tap, int64_t place) {
        const Expr item = group_ == 1 ? Expr(groups_) : min(likely(groups_ * group_ + member_), io_.items - 1);
        Expr start = item * constant(view_.item_inputs()) + origin(channel_axis, tile_) + line_.first_of(vector_);
        int64_t pitch = view_.inner;
        for (int axis = 0; axis < pooled_rank(view_); axis++) {
            const Window &w = view_.windows[axis];
            const Expr along = axis == 0 ? tap : min(tap_of_row(axis, row), taps(axis) - 1);
            start += (first_tap(w, output(axis)) + along) * constant(pitch);
            pitch *= w.length;
        }
        if (shape_.fold == 1 || place * line_.length % line_elements(view_.dtype) < line_.length)
            unfetched_.push_back(start + constant(prefetch_detour()));
        return io_.enter(io_.source(start + io_.held_in(lane_)));
    }

    // Just ahead of a block of channels lie other blocks. What counts is how far ahead the same block is read.
    int64_t prefetch_detour() const {
        if (tiling_.cuts[channel_axis].is_whole()) return 0;
        const int64_t ahead = io_.schedule.prefetch / element_bytes(view_.dtype);
        return round_up(ceil_div(ahead, channels_), shape_.lines_per_step) * view_.inner - ahead;
    }

    // With the prefetches for all lines that have been read since the last call.
    Partial prefetching(Partial value) {
        for (const Expr &index : std::exchange(unfetched_, {}))
            value.value = io_.prefetching(value.value, io_.source, index);
        return value;
    }

    Partial pieces(const Series &series, const Expr &row, const Expr &first, int64_t count, const LoopLevel &level) {
        std::vector<Partial> all;
        all.reserve(count);
        for (int64_t i = 0; i < count; i++)
            all.push_back(series.piece(row, first + constant(i), i, level).moved(constant(i * series.taps_apart)));
        return join(io_.reducer(), all).moved(first * constant(series.taps_apart));
    }

    // Joins `count` steps from step `first` on, but not past the series' last, in loops inside `level`.
    Partial steps(const Series &series, const Expr &row, const Expr &first, int64_t count, const LoopLevel &level) {
        const int64_t limit = series.count / series.per_step;
        const bool nested = io_.reducer() == Reducer::Sum && !is_integer(view_.dtype) && count > max_sum_steps;
        int64_t per_turn = 1;
        while (nested && per_turn * max_sum_steps < count) per_turn *= max_sum_steps;
        const Halide::Var from(concat("from", loops_)), in_row(concat("row", loops_));
        Halide::RDom turn(0, constant(ceil_div(count, per_turn)), "turn");
        const Expr step = from + turn * constant(per_turn);
        if (count < limit) turn.where(step < constant(limit));

        Func total(concat("total", loops_++));
        const std::vector<Halide::Var> args{lane_, vector_, member_, tile_, groups_, in_row, from};
        total(args) = io_.enter(io_.nothing()).tuple();
        const LoopLevel each_turn{total, turn.x};
        const Partial next = nested ? steps(series, in_row, step, per_turn, each_turn)
                                    : pieces(series, in_row, min(step, constant(limit - 1)) * constant(series.per_step),
                                             series.per_step, each_turn);
        total(args) = prefetching(join(io_.reducer(), {total(args), next})).tuple();
        schedule_line(total.bound_extent(from, 1).bound_extent(in_row, 1), level);
        io_.vectorize(total.update().reorder(lane_, vector_, member_, turn.x).unroll(member_), lane_);
        if (unrolls_line()) total.update().unroll(vector_);
        return total(lane_, vector_, member_, tile_, groups_, row, first);
    }

    // What a loop over whole steps comes to, and what the rest does.
    std::vector<Partial> parts(const Series &series, const Expr &row, const LoopLevel &level) {
        const int64_t turns = ReduceShape::turns(series.count, series.per_step);
        const int64_t looped = turns * series.per_step;
        std::vector<Partial> all;
        if (turns > 0) all.push_back(steps(series, row, 0, turns, level));
        if (looped < series.count) all.push_back(pieces(series, row, constant(looped), series.count - looped, level));
        return all;
    }

    // The last line is shifted inwards, and an adaptive window may be a row short. A sum must skip what it has seen.
    Partial whole_row(const Expr &row, const LoopLevel &level) {
        const Expr fold = constant(shape_.fold);
        const Series lines{shape_.lines, shape_.lines_per_step, shape_.fold,
                           [&](const Expr &in_row, const Expr &index, int64_t place, const LoopLevel &) {
                               return line(in_row, index * fold, place);
                           }};
        std::vector<Partial> all = parts(lines, row, level);
        const auto if_new = [&](Partial partial, const Expr &is_new) {
            if (!is_idempotent(io_.reducer())) partial.value = select(is_new, partial.value, io_.zero());
            return partial;
        };
        if (shape_.has_tail) {
            const Expr start = taps(0) - fold;
            const Partial last = line(row, start, shape_.lines % shape_.lines_per_step).moved(start);
            all.push_back(if_new(last, start + cell_in_fold() >= constant(shape_.lines) * fold));
        }
        Expr is_real = Halide::Internal::const_true();
        for (const int axis : {1, 2}) {
            if (view_.windows[axis].adaptive) is_real = is_real && tap_of_row(axis, row) < taps(axis);
        }
        return if_new(join(io_.reducer(), all), is_real);
    }

    bool unrolls_line() const {
        return line_.vectors() * std::max(lanes_ / machine_lanes(io_.spec), 1) <= max_unrolled_vectors;
    }

    void schedule_line(Func func, const LoopLevel &level) const {
        func.compute_at(level).store_in(Halide::MemoryType::Register);
        func.bound(lane_, 0, lanes_).bound(vector_, 0, line_.vectors()).bound(member_, 0, shape_.members);
        io_.vectorize(func.unroll(member_), lane_);
        if (unrolls_line()) func.unroll(vector_);
    }

    Registers hold(const Func &values, const VectorRun &run) const {
        Registers registers = hold_in_registers(values, run);
        registers.storage.compute_at(each_tile_);
        return registers;
    }

    // From 2 * width cells for each member to `width`.
    Func halve(const Func &wide, int64_t width) const {
        const int64_t half = width * channels_;
        const Func held = hold(wide, {2 * half * shape_.members, lanes_}).values;
        const Expr first = lane_quotient(i_, half) * constant(2 * half) + lane_remainder(i_, half);
        Func narrow(concat("tree", width));
        narrow(i_, tile_, groups_) =
            join_unordered(io_.reducer(), held(first, tile_, groups_), held(first + constant(half), tile_, groups_))
                .tuple();
        return narrow;
    }

    void store(const Func &totals) {
        // A root is a long chain of instructions, and those of one wide vector wait side by side.
        const int64_t length = shape_.members * channels_;
        const bool is_wide = shape_.fold > 1 && takes_logarithms(io_.spec) && length % (2 * int64_t{lanes_}) == 0;
        const VectorRun run{length, is_wide ? 2 * lanes_ : lanes_};
        const Expr per_part = constant(tiles_within(tiling_.split_axis));
        const Expr end = io_.end_tile(tiling_.parts, tiling_.cuts[tiling_.split_axis].count());
        Halide::RDom r({{0, constant(std::min<int64_t>(length, run.lanes))},
                        {0, run.vectors()},
                        {0, 1},
                        {io_.part_begin * per_part, (end - io_.part_begin) * per_part},
                        {0, (io_.items + group_ - 1) / group_}},
                       "loop");
        const Expr in_run = run.first_of(r[1]) + io_.held_in(r[0]);
        Expr index = r[4] * constant(group_ * view_.item_outputs()) + origin(channel_axis, r[3]) + in_run;
        int64_t pitch = view_.inner;
        for (int axis = 0; axis < pooled_rank(view_); axis++) {
            index += origin(axis, r[3]) * constant(pitch);
            pitch *= view_.windows[axis].outputs;
        }
        const auto share = [&](int axis) {
            const Expr member = axis == 0 && shape_.fold > 1 ? lane_quotient(in_run, channels_) : 0;
            return axis_share(view_, axis, origin(axis, r[3]) + member);
        };
        if (group_ > 1) r.where(index < io_.items * constant(view_.inner));
        // A tree's top is held once more, since a masked store would mask its shuffles too.
        Partial total =
            shape_.fold == 1 ? totals(r[0], r[1], 0, r[3], r[4]) : hold(totals, run).storage(r[0], r[1], r[3], r[4]);
        if (view_.op == Op::Avg) total.value = divide(view_, total.value, window_share(view_, share));
        Func result = io_.result;
        result(index) = io_.leave(total);
        io_.vectorize(result.update().allow_race_conditions(), r[0]);
        if (shape_.fold > 1) result.update().unroll(r[1]);
        each_tile_.set({result, r[2]});
    }

    const KernelIo &io_;
    const View &view_;
    Tiling tiling_;
    ReduceShape shape_;
    int lanes_, group_;
    int64_t channels_;
    VectorRun line_;
    Halide::Var lane_{"lane"}, vector_{"vector"}, member_{"member"}, tile_{"tile"}, groups_{"group"}, i_{"i"};
    LoopLevel each_tile_;
    std::vector<Expr> unfetched_;
    int loops_ = 0;
};

}  // namespace

void reduce_windows(const KernelIo &io) {
    Reduction(io).build();
}

}  // namespace pooltune::internal
