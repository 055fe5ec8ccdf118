// Every stage here lives in registers. Its loops are unrolled, so taps and borders are settled when it is compiled.
#include "generators/gpu/step.h"

#include "generators/gpu/indexing.h"
#include "generators/tuned/axis_pool.h"
#include "generators/tuned/windows.h"

namespace pooltune::internal::gpu {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::Tuple;

class StepBuilder {
public:
    StepBuilder(const KernelIo &io, const Step &step, const Route &route)
        : io_(io), view_(io.spec.view), step_(step), route_(route), tile_(io, step, route) {}

    Halide::LoopLevel define(const Expr &blocks) {
        const bool gathers = view_.op == Op::Max && backward();
        return tile_.store(finish(gathers ? gather_winners() : pool_axes()), blocks);
    }

private:
    bool backward() const { return io_.spec.pass == Pass::Backward; }

    Expr is_tap(int axis, const Expr &distance) const {
        const Window &w = view_.windows[axis];
        return distance >= 0 && distance < constant(w.reach()) && distance % constant(w.dilation) == 0;
    }

    Expr share(const Point &origin) const {
        if (view_.divisor == Divisor::Number) return static_cast<float>(1 / view_.divisor_number);
        Expr product;
        for (int axis = 0; axis < pooled_rank(view_); axis++) {
            const Expr factor =
                axis_share(view_, axis, origin[axis] + (backward() ? tile_.in_source(axis) : tile_.in_result(axis)));
            product = product.defined() ? product * factor : factor;
        }
        return product;
    }

    // The source as the reducer wants it, with padding that changes no result.
    Func enter(const Halide::LoopLevel &level, bool one_row) const {
        Partial value = tile_.load(level, one_row);
        if (!route_.from.shared && !backward()) value = io_.enter(value.value);
        if (!route_.from.shared && backward() && view_.op == Op::Avg) value.value *= share(route_.from.origin);
        Expr inside = cast<bool>(1);
        for (int axis = 0; axis < max_rank; axis++) {
            const Window &w = view_.windows[axis];
            // A clamped tap repeats a cell of its own window, which does a plain max no harm.
            const bool repeats = io_.reducer() != Reducer::Argmax && is_idempotent(io_.reducer()) && w.dilation == 1 &&
                                 (axis != tile_.vector_axis() || step_.load_width == 1);
            if (!step_.pools[axis] || repeats || (!backward() && !w.is_clipped())) continue;
            inside = inside && below(route_.source_origin[axis] + tile_.in_source(axis),
                                     constant(backward() ? w.outputs : w.length));
        }
        value.value = select(inside, value.value, identity(io_.reducer()));
        Func entered("entered");
        entered(tile_.at()) = value.tuple();
        tile_.hold(entered, step_.source, level, one_row);
        return entered;
    }

    Partial pool_spans(const Func &input, int axis) const {
        const Window &w = view_.windows[axis];
        const Expr weight = constant(radix(view_, axis));
        Spans span(io_.reducer(), w, [&](int64_t cell) {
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
        return join(io_.reducer(), taps);
    }

    Expr in_box(int axis, const Expr &cell) const {
        return clamp(cell, constant(step_.source[axis].begin), constant(step_.source[axis].end - 1));
    }

    Expr spread_axis(const Func &input, int axis) const {
        const Window &w = view_.windows[axis];
        if (tile_.is_apart(axis)) {
            std::vector<Partial> terms;
            for (int output = 0; output >= step_.source[axis].begin; output--)
                terms.emplace_back(
                    select(is_tap(axis, tile_.distance(axis, output)), input(tile_.at(axis, output)), 0.0f));
            return join(Reducer::Sum, terms).value;
        }
        std::vector<Expr> phases;
        for (int64_t phase = 0; phase < std::min(w.stride, step_.tile[axis]); phase++) {
            std::vector<Partial> terms;
            for (const Reader &reader : readers(w, phase))
                terms.emplace_back(input(
                    tile_.at(axis, in_box(axis, tile_.cell(axis) / constant(w.stride) + constant(reader.offset)))));
            phases.push_back(terms.empty() ? Expr(0.0f) : join(Reducer::Sum, terms).value);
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

    // Each cell asks the outputs that read it whether it won. They come by a row at a time.
    Func gather_winners() const {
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
        sum(tile_.at()) = 0.0f;
        sum(tile_.at()) = select(reads && sent.position == position, sum(tile_.at()) + sent.value, sum(tile_.at()));
        tile_.hold(sum, tile_.box(), tile_.each_thread());
        Halide::Stage update = sum.update();
        update.reorder(tile_.cell(channel_axis), tile_.cell(0), tile_.cell(1), tile_.cell(2), r.x, r.y, r.z)
            .unroll(r.x);
        for (int axis = 0; axis < tile_axes; axis++) update.unroll(tile_.cell(axis));
        if (!loops_over_rows(view_, step_)) update.unroll(r.y).unroll(r.z);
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
        if (!route_.to.shared && view_.op == Op::Avg && !backward()) value.value *= share(route_.to.origin);
        if (value.position.defined()) {
            value.position =
                cast(io_.saved_type(), route_.to.shared ? value.position : max(value.position, first_real_position()));
        }
        Func finished("finished");
        finished(tile_.at()) = route_.to.shared ? value.tuple() : io_.leave(value);
        tile_.hold(finished, tile_.box(), tile_.each_thread());
        return finished;
    }

    const KernelIo &io_;
    const View &view_;
    const Step &step_;
    const Route &route_;
    ThreadTile tile_;
};

}  // namespace

Halide::LoopLevel define_step(const KernelIo &io, const Step &step, const Route &route, const Expr &blocks) {
    return StepBuilder(io, step, route).define(blocks);
}

}  // namespace pooltune::internal::gpu
