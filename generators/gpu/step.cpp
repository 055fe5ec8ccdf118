// Every stage here lives in registers. Its loops are unrolled, so taps and borders are settled when it is compiled.
#include "generators/gpu/step.h"

#include "generators/gpu/indexing.h"
#include "generators/tuned/axis_pool.h"
#include "generators/tuned/windows.h"
#include "schedules/gpu/schedules.h"

namespace pooltune::internal::gpu {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::Tuple;

class StepBuilder {
public:
    StepBuilder(const KernelIo &io, const Step &step, const Route &route)
        : io_(io), view_(io.spec.view), a_(arithmetic_of(io)), step_(step), route_(route), tile_(io, step, route) {
        if (reads_xy(a_.op, a_.pass)) inputs_ = tile_.load_inputs();
    }

    Halide::LoopLevel define(const Expr &blocks) {
        return tile_.store(finish(sends_by_tap(io_.spec) ? gather() : pool_axes()), blocks);
    }

private:
    bool backward() const { return is_backward(a_.pass); }
    bool gathers_by_position() const { return a_.op == Op::Max && a_.ties == Ties::First; }

    Expr is_tap(int axis, const Expr &distance) const {
        const Window &w = view_.windows[axis];
        return distance >= 0 && distance < constant(w.reach()) && distance % constant(w.dilation) == 0;
    }

    Expr counted_taps(int axis, const Expr &output) const {
        const Window &w = view_.windows[axis];
        const Range counted = view_.counted_cells(axis);
        return max(taps_on(first_tap(w, output), constant(w.kernel), {constant(w.dilation)}, constant(counted.begin),
                           constant(counted.end))
                       .count,
                   1);
    }

    Expr divisor(const Point &origin) const {
        if (view_.op != Op::Avg) return {};
        if (view_.divisor == Divisor::Number) return a_.divisor(view_.divisor_number);
        const auto factor = [&](int axis) {
            const Expr output = origin[axis] + (backward() ? tile_.in_source(axis) : tile_.in_result(axis));
            return a_.type.is_float() ? axis_share(view_, axis, output) : counted_taps(axis, output);
        };
        return cast(a_.type, window_share(view_, factor));
    }

    // Whether each tap of the output being defined is real and has its maximum `y`, in the order of positions.
    std::vector<Expr> winners(const Expr &y) const {
        std::vector<Expr> won(view_.taps());
        for (int64_t position = 0; position < view_.taps(); position++) {
            std::vector<Expr> at = tile_.at();
            Expr is_real = cast<bool>(1);
            for (int axis = 0; axis < max_rank; axis++) {
                const Window &w = view_.windows[axis];
                const Expr cell = tile_.cell(axis) * constant(w.stride) +
                                  constant(w.cell(0, position / radix(view_, axis) % w.kernel));
                at[1 + axis] = nearest(step_.inputs[axis], cell);
                if (w.is_clipped()) is_real = is_real && below(tile_.result_place(axis) + cell, constant(w.length));
            }
            won[position] = is_real && is_winner(a_.load(inputs_(at)), y);
        }
        return won;
    }

    // From dy and y to what gather() takes. With the first winner found, the pass is as if that had been saved.
    Partial settle_ties(const Expr &dy, const Expr &y) const {
        if (!settles_ties(io_.spec)) return {dy, y};
        const std::vector<Expr> won = winners(y);
        Expr first = -1, count = 0;
        for (int64_t position = view_.taps(); position-- > 0;) {
            first = select(won[position], constant(position), first);
            count += cast<int>(won[position]);
        }
        return a_.ties == Ties::First ? Partial(dy, first) : Partial(dy / cast(a_.type, max(count, 1)), y);
    }

    // A point of the step's source, from its type in memory.
    Partial convert(const Partial &stored) const {
        const Expr &other = stored.position;
        if (route_.from.shared) return {stored.value, other.defined() ? cast<int>(other) : other};
        const Expr value = a_.load(stored.value);
        if (!backward()) return {a_.term(value), a_.reducer == Reducer::Argmax ? 0 : Expr()};
        if (a_.op == Op::Avg) return value * divisor(route_.from.origin);
        return reads_xy(a_.op, a_.pass) ? settle_ties(value, a_.load(other)) : Partial(value, cast<int>(other));
    }

    // The source as the reducer wants it, with padding that changes no result.
    Func enter(const Halide::LoopLevel &level, bool one_row) const {
        Partial value = convert(tile_.load(level, one_row));
        Expr inside = cast<bool>(1);
        for (int axis = 0; axis < max_rank; axis++) {
            const Window &w = view_.windows[axis];
            // A clamped tap repeats a cell of its own window, which does a plain max no harm.
            const bool repeats = a_.reducer != Reducer::Argmax && is_idempotent(a_.reducer) && w.dilation == 1 &&
                                 (axis != tile_.vector_axis() || step_.load_width == 1);
            if (!step_.pools[axis] || repeats || (!backward() && !w.is_clipped())) continue;
            inside = inside && below(route_.source_origin[axis] + tile_.in_source(axis),
                                     constant(backward() ? w.outputs : w.length));
        }
        value.value = select(inside, value.value, a_.nothing());
        if (backward() && a_.op == Op::Lp)
            value.position = select(inside, value.position, a_.nothing());  // A y of 0 sends 0.
        Func entered("entered");
        entered(tile_.at()) = value.tuple();
        tile_.hold(entered, step_.source, level, one_row);
        return entered;
    }

    Partial pool_spans(const Func &input, int axis) const {
        const Window &w = view_.windows[axis];
        const Expr weight = constant(radix(view_, axis));
        Spans span(a_.reducer, w, [&](int64_t cell) {
            return Partial(input(tile_.at(axis, constant(cell)))).moved(constant(cell) * weight);
        });
        std::vector<Expr> values, positions;
        for (int64_t output = 0; output < step_.tile[axis]; output++) {
            const int64_t start = w.cell(output, 0);
            const Partial window = span(start, start + w.kernel - 1).moved(constant(-start) * weight);
            values.push_back(window.value);
            positions.push_back(window.position);
        }
        return {mux(tile_.cell(axis), values), positions[0].defined() ? mux(tile_.cell(axis), positions) : Expr()};
    }

    Partial pool_axis(const Func &input, int axis) const {
        const Window &w = view_.windows[axis];
        if (shares_spans(w, step_.tile[axis], io_.spec.pass)) return pool_spans(input, axis);
        std::vector<Partial> taps;
        for (int64_t tap = 0; tap < w.kernel; tap++) {
            const Partial value =
                input(tile_.at(axis, tile_.cell(axis) * constant(w.stride) + constant(w.cell(0, tap))));
            taps.push_back(value.moved(constant(tap * radix(view_, axis))));
        }
        return join(a_.reducer, taps);
    }

    static Expr nearest(const Range &range, const Expr &cell) {
        return clamp(cell, constant(range.begin), constant(range.end - 1));
    }
    Expr in_box(int axis, const Expr &cell) const { return nearest(step_.source[axis], cell); }

    Expr spread_axis(const Func &input, int axis) const {
        const Window &w = view_.windows[axis];
        if (tile_.is_apart(axis)) {
            std::vector<Partial> terms;
            for (int output = 0; output >= step_.source[axis].begin; output--)
                terms.emplace_back(
                    select(is_tap(axis, tile_.distance(axis, output)), input(tile_.at(axis, output)), a_.nothing()));
            return join(Reducer::Sum, terms).value;
        }
        std::vector<Expr> phases;
        for (int64_t phase = 0; phase < std::min(w.stride, step_.tile[axis]); phase++) {
            std::vector<Partial> terms;
            for (const Reader &reader : readers(w, phase))
                terms.emplace_back(input(
                    tile_.at(axis, in_box(axis, tile_.cell(axis) / constant(w.stride) + constant(reader.offset)))));
            phases.push_back(terms.empty() ? a_.nothing() : join(Reducer::Sum, terms).value);
        }
        return phases.size() == 1 ? phases[0] : mux(tile_.cell(axis) % constant(w.stride), phases);
    }

    // Innermost axis first, which settles ties in row-major order and lets each row go as soon as it is pooled.
    Func pool_axes() const {
        Func rows("pooled");
        Func stage = step_.pools[0] ? enter({rows, tile_.cell(1)}, true) : enter(tile_.each_thread(), false);
        Ranges box = step_.source;
        for (int axis = 0; axis < max_rank; axis++) {
            if (!step_.pools[axis]) continue;
            Func pooled = axis == 0 ? rows : Func("pooled");
            pooled(tile_.at()) = backward() ? Tuple(spread_axis(stage, axis)) : pool_axis(stage, axis).tuple();
            box[axis] = {0, step_.tile[axis]};
            tile_.hold(pooled, box, tile_.each_thread());
            stage = pooled;
        }
        return stage;
    }

    // Each cell asks the outputs that read it what they send. They come by a row at a time.
    Func gather() const {
        const Ranges &box = step_.source;
        const Window &x = view_.windows[0];
        const Halide::RDom r(0, constant(outputs_in_reach(x)), constant(box[1].begin), constant(box[1].size()),
                             constant(box[2].begin), constant(box[2].size()));
        const Expr last = tile_.is_apart(0) ? Expr(0) : (tile_.cell(0) + constant(x.pad_begin)) / constant(x.stride);
        const std::array<Expr, max_rank> output{last - r.x, r.y, r.z};
        Expr reads = cast<bool>(1);
        Expr position = 0;
        for (int axis = 0; axis < max_rank; axis++) {
            const Expr into = tile_.distance(axis, output[axis]);
            reads = reads && is_tap(axis, into);
            position += into / constant(view_.windows[axis].dilation) * constant(radix(view_, axis));
        }
        Func sum("sum");
        const Partial sent = enter({sum, r.y}, true)(tile_.cell(channel_axis), in_box(0, output[0]), r.y, r.z,
                                                     tile_.thread(), block_number());
        const Expr term =
            gathers_by_position() ? sent.value : a_.sent(a_.load(inputs_(tile_.at())), sent.position, sent.value);
        if (gathers_by_position()) reads = reads && sent.position == position;
        sum(tile_.at()) = a_.nothing();
        sum(tile_.at()) = select(reads, sum(tile_.at()) + term, sum(tile_.at()));
        tile_.hold(sum, tile_.box(), tile_.each_thread());
        Halide::Stage update = sum.update();
        update.reorder(tile_.cell(channel_axis), tile_.cell(0), tile_.cell(1), tile_.cell(2), r.x, r.y, r.z)
            .unroll(r.x);
        for (int axis = 0; axis < tile_axes; axis++) update.unroll(tile_.cell(axis));
        if (!loops_over_rows(io_.spec, step_)) update.unroll(r.y).unroll(r.z);
        return sum;
    }

    // No real winner comes before the first real tap, so raising a position to this corrects a win by padding.
    Expr first_real_position() const {
        Expr position = 0;
        for (int axis = 0; axis < max_rank; axis++) {
            const Window &w = view_.windows[axis];
            if (w.pad_begin == 0) continue;
            const Expr start =
                (route_.to.origin[axis] + tile_.in_result(axis)) * constant(w.stride) - constant(w.pad_begin);
            position += max(constant(w.dilation - 1) - start, 0) / constant(w.dilation) * constant(radix(view_, axis));
        }
        return position;
    }

    Func finish(const Func &pooled) const {
        Partial value = pooled(tile_.at());
        if (!route_.to.shared)
            value.value = a_.store(backward() ? value.value : a_.finish(value.value, divisor(route_.to.origin)));
        if (value.position.defined()) {
            value.position =
                cast(io_.saved_type(), route_.to.shared ? value.position : max(value.position, first_real_position()));
        }
        Func finished("finished");
        finished(tile_.at()) = value.tuple();
        tile_.hold(finished, tile_.box(), tile_.each_thread());
        return finished;
    }

    const KernelIo &io_;
    const View &view_;
    Arithmetic a_;
    const Step &step_;
    const Route &route_;
    ThreadTile tile_;
    Func inputs_;  // Where reads_xy().
};

}  // namespace

Arithmetic arithmetic_of(const KernelIo &io) {
    const View &view = io.spec.view;
    const int bits = 8 * value_bytes(view);
    return {.op = view.op,
            .pass = io.spec.pass,
            .ties = io.spec.pass == Pass::BackwardFromXY ? view.ties : Ties::First,
            .reducer = io.reducer(),
            .type = is_integer(view.dtype) ? Halide::Int(bits) : Halide::Float(bits),
            .zero_point = constant(view.zero_point),
            .p = Halide::Internal::make_const(Halide::Float(bits), view.p),
            .dtype = view.dtype};
}

Halide::LoopLevel define_step(const KernelIo &io, const Step &step, const Route &route, const Expr &blocks) {
    return StepBuilder(io, step, route).define(blocks);
}

}  // namespace pooltune::internal::gpu
