// Global forward. A *line* is a block of channels at one cell, or with lanes along rows, a vector's width of cells.
// Lines are joined lane by lane; then, along rows, a tree of shuffles joins the lanes of a whole group of items at
// once.
#include "generators/tuned/tile.h"
#include "generators/tuned/windows.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;
using Halide::Func;

// A float sum's error grows with its length, so longer ones are nested. Five levels of these stay well within 1e-5.
constexpr int64_t max_sum_steps = 32;
constexpr int max_unrolled_vectors = 16;

class Reduction {
public:
    explicit Reduction(const KernelIo &io)
        : io_(io),
          tiling_(io.spec, io.schedule),
          lanes_(io.schedule.vector_width),
          group_(std::max(io.schedule.group, 1)),
          unroll_(std::max(io.schedule.unroll, 1)),
          fold_(tiling_.packed > 0 ? lanes_ : 1),
          channels_(tiling_.cuts[channel_axis].tile),
          cells_(io.spec.view.windows[0].length),
          line_{fold_ * channels_, lanes_} {}

    void build() {
        Func joined("joined");
        joined(lane_, vector_, member_, block_, groups_) = whole_item().tuple();
        Func totals("totals");  // By member, then cell within the fold, then channel.
        if (fold_ == 1) {
            totals = joined;
        } else {
            schedule_line(joined, each_tile_);
            const Expr slot = i_ % constant(line_.length);
            totals(i_, block_, groups_) = joined(slot % lanes_, slot / lanes_,
                                                 clamp(i_ / constant(line_.length), 0, group_ - 1), block_, groups_);
            for (int64_t width = fold_ / 2; width >= 1; width /= 2) totals = halve(totals, width);
        }
        store(totals);
    }

private:
    Expr first_channel(const Expr &block) const {
        const Cut &cut = tiling_.cuts[channel_axis];
        return min(block * constant(cut.tile), constant(cut.last_origin()));
    }

    Expr cell_in_fold() const { return fold_ == 1 ? 0 : lane_quotient(line_.first_of(vector_) + lane_, channels_); }

    Expr line_start(const Expr &cell) const {
        const View &view = io_.spec.view;
        const Expr item = group_ == 1 ? Expr(groups_) : min(groups_ * group_ + member_, io_.items - 1);
        const Expr start = item * constant(view.item_inputs()) + cell * constant(view.inner) + first_channel(block_);
        return start + line_.first_of(vector_);
    }

    // The line at `cell`. Positions leave out cell_in_fold(), which is added once at the end.
    Partial line(const Expr &cell) const { return io_.enter(io_.source(line_start(cell) + lane_)); }

    Partial prefetching(Partial value, const Expr &first, int64_t count) const {
        for (int64_t i = 0; i < count; i++) {
            value.value = io_.prefetching(value.value, io_.source, line_start((first + constant(i)) * constant(fold_)));
        }
        return value;
    }

    Partial lines(const Expr &first, int64_t count) const {
        std::vector<Partial> all;
        for (int64_t i = 0; i < count; i++)
            all.push_back(line((first + constant(i)) * constant(fold_)).moved(constant(i * fold_)));
        return join(io_.reducer(), all);
    }

    // Joins `count` steps of `unroll` lines, from step `first` on but not past `limit`, in loops inside `level`.
    Partial steps(const Expr &first, int64_t count, int64_t limit, const Halide::LoopLevel &level, int depth) {
        const bool nested = io_.reducer() == Reducer::Sum && !is_integer(io_.spec.view.dtype) && count > max_sum_steps;
        int64_t per_turn = 1;
        while (nested && per_turn * max_sum_steps < count) per_turn *= max_sum_steps;
        const Halide::Var from(concat("from", depth));
        Halide::RDom turn(0, constant(ceil_div(count, per_turn)), "turn");
        const Expr step = from + turn * constant(per_turn);
        if (depth > 0) turn.where(step < constant(limit));

        Func total(concat("total", depth));
        const std::vector<Halide::Var> args{lane_, vector_, member_, block_, groups_, from};
        Partial nothing = io_.enter(io_.nothing());
        total(args) = nothing.tuple();
        const Partial next =
            nested ? steps(step, per_turn, limit, {total, turn.x}, depth + 1)
                   : lines(min(step, constant(limit - 1)) * unroll_, unroll_).moved(step * constant(unroll_ * fold_));
        total(args) =
            prefetching(join(io_.reducer(), {total(args), next}), step * unroll_, nested ? 0 : unroll_).tuple();
        schedule_line(total.bound_extent(from, 1), level);
        io_.vectorize(total.update().reorder(lane_, vector_, member_, turn.x).unroll(member_), lane_);
        if (line_.vectors() <= max_unrolled_vectors) total.update().unroll(vector_);
        return total(lane_, vector_, member_, block_, groups_, first);
    }

    Partial whole_item() {
        const int64_t count = cells_ / fold_;
        const int64_t turns = count / unroll_ > 1 ? count / unroll_ : 0;
        const int64_t looped = turns * unroll_;
        std::vector<Partial> parts;
        if (turns > 0) parts.push_back(steps(0, turns, turns, each_tile_, 0));
        if (looped < count) parts.push_back(lines(constant(looped), count - looped).moved(constant(looped * fold_)));
        if (cells_ % fold_ != 0) {  // The last line is shifted inwards, so a sum must skip what it has seen.
            Partial last = line(constant(cells_ - fold_)).moved(constant(cells_ - fold_));
            if (!is_idempotent(io_.reducer()))
                last.value = select(cell_in_fold() >= constant(fold_ - cells_ % fold_), last.value, io_.zero());
            parts.push_back(last);
        }
        return prefetching(join(io_.reducer(), parts).moved(cell_in_fold()), constant(looped),
                           ceil_div(cells_, fold_) - looped);
    }

    void schedule_line(Func func, const Halide::LoopLevel &level) const {
        func.compute_at(level).store_in(Halide::MemoryType::Register);
        func.bound(lane_, 0, lanes_).bound(vector_, 0, line_.vectors()).bound(member_, 0, group_);
        io_.vectorize(func.unroll(member_), lane_);
        if (line_.vectors() <= max_unrolled_vectors) func.unroll(vector_);
    }

    Registers hold(const Func &values, int64_t length) const {
        Registers registers = hold_in_registers(values, {length, lanes_});
        registers.storage.compute_at(each_tile_);
        return registers;
    }

    // From 2 * width cells for each member to `width`.
    Func halve(const Func &wide, int64_t width) const {
        const int64_t half = width * channels_;
        const Func held = hold(wide, 2 * half * group_).values;
        const Expr first = lane_quotient(i_, half) * constant(2 * half) + lane_remainder(i_, half);
        Func narrow(concat("tree", width));
        narrow(i_, block_, groups_) =
            join_unordered(io_.reducer(), held(first, block_, groups_), held(first + constant(half), block_, groups_))
                .tuple();
        return narrow;
    }

    void store(const Func &totals) {
        const View &view = io_.spec.view;
        const VectorRun run{group_ * channels_, lanes_};
        const Expr groups = (io_.items + group_ - 1) / group_;
        const Expr blocks = io_.end_tile(tiling_.parts, tiling_.cuts[channel_axis].count()) - io_.part_begin;
        Halide::RDom r({{0, constant(std::min<int64_t>(run.length, lanes_))},
                        {0, run.vectors()},
                        {0, 1},
                        {io_.part_begin, blocks},
                        {0, groups}},
                       "loop");
        const Expr index = r[4] * constant(group_ * view.inner) + first_channel(r[3]) + run.first_of(r[1]) + r[0];
        if (group_ > 1) r.where(index < io_.items * constant(view.inner));
        // A tree's top is held once more, since a masked store would mask its shuffles too.
        Partial total =
            fold_ == 1 ? totals(r[0], r[1], 0, r[3], r[4]) : hold(totals, run.length).storage(r[0], r[1], r[3], r[4]);
        if (view.op == Op::Avg) total.value = divide(view, total.value);
        Func result = io_.result;
        result(index) = io_.leave(total);
        io_.vectorize(result.update().allow_race_conditions(), r[0]);
        if (fold_ > 1) result.update().unroll(r[1]);
        each_tile_.set({result, r[2]});
    }

    const KernelIo &io_;
    Tiling tiling_;
    int lanes_, group_, unroll_;
    int64_t fold_, channels_, cells_;
    VectorRun line_;
    Halide::Var lane_{"lane"}, vector_{"vector"}, member_{"member"}, block_{"block"}, groups_{"group"}, i_{"i"};
    Halide::LoopLevel each_tile_;
};

}  // namespace

void reduce_globally(const KernelIo &io) {
    Reduction(io).build();
}

}  // namespace pooltune::internal
