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
using Halide::Var;

constexpr int tile_axes = channel_axis + 1;  // A tile is within one item.

class StepBuilder {
public:
    StepBuilder(const KernelIo &io, const Step &step, const Route &route)
        : io_(io),
          view_(io.spec.view),
          step_(step),
          route_(route),
          along_(io.schedule.lanes == Lanes::Rows ? 0 : channel_axis) {
        Extents counts{};
        for (int axis = 0; axis < axes; axis++) counts[axis] = step.count(axis);
        place_ = unravel(thread_, counts);
    }

    Halide::LoopLevel define(const Expr &blocks) {
        const bool gathers = view_.op == Op::Max && backward();
        return store(finish(gathers ? gather_winners() : pool_axes()), blocks);
    }

private:
    bool backward() const { return io_.spec.pass == Pass::Backward; }

    // A stage's indices: the point being defined, except at `cell` along `axis`.
    std::vector<Expr> at(int axis = channel_axis, const Expr &cell = {}) const {
        std::vector<Expr> indices{cell_[channel_axis], cell_[0], cell_[1], cell_[2], thread_, block_};
        if (cell.defined()) indices[(axis + 1) % tile_axes] = cell;
        return indices;
    }

    Expr in_source(int axis) const { return place_[axis] * constant(step_.advance[axis]) + cell_[axis]; }
    Expr in_result(int axis) const { return place_[axis] * constant(step_.tile[axis]) + cell_[axis]; }

    // The number of the vector at `cell`, or if `clamped`, of the nearest one inside `array`.
    Expr vector_at(const Array &array, const Point &cell, int width, bool clamped) const {
        Expr vector = 0;
        int64_t pitch = 1;
        for (const int axis : memory_order) {
            const int lanes = axis == along_ ? width : 1;
            const int64_t extent = array.extents[axis] / lanes;
            const Expr last = axis == item_axis && !array.shared ? io_.items - 1 : constant(extent - 1);
            const Expr index = (array.origin[axis] + cell[axis]) / lanes;
            vector += (clamped ? clamp(index, 0, last) : index) * constant(pitch);
            pitch *= extent;
        }
        return array.shared ? unsafe_promise_clamped(vector, 0, constant(pitch - 1)) : vector;
    }

    // Keeps `func` over `box` in registers: all of it, or else the row that `level` is at.
    void hold(Func func, const Ranges &box, const Halide::LoopLevel &level, bool one_row = false) const {
        func.compute_at(level).store_in(Halide::MemoryType::Register);
        for (int axis = 0; axis < tile_axes; axis++) {
            if (one_row && (axis == 1 || axis == 2)) continue;
            func.bound(cell_[axis], constant(box[axis].begin), constant(box[axis].size())).unroll(cell_[axis]);
        }
    }

    Ranges tile_box() const {
        Ranges box;
        for (int axis = 0; axis < axes; axis++) box[axis] = {0, step_.tile[axis]};
        return box;
    }

    // The point being defined, as memory has it. Outside the array, it is some other point.
    Partial load(const Halide::LoopLevel &level, bool one_row) const {
        const int width = step_.load_width;
        const Var lane("lane");
        Point cell;
        for (int axis = 0; axis < axes; axis++) {
            const Expr offset = axis == item_axis ? Expr(0) : cell_[axis] * (axis == along_ ? width : 1);
            cell[axis] = place_[axis] * constant(step_.advance[axis]) + offset;
        }
        const Expr vector = vector_at(route_.from, cell, width, true);
        const auto with_lane = [](std::vector<Expr> indices, const Expr &first) {
            indices.insert(indices.begin(), first);
            return indices;
        };
        Func loaded("loaded");
        Halide::FuncRef defined = loaded(with_lane(at(), lane));
        if (route_.from.shared) {
            defined = (*route_.from.shared)(vector * width + lane, block_);
        } else {
            const Expr index = element(vector, width, lane);
            const bool positions = view_.op == Op::Max && backward();
            defined = positions ? Tuple(io_.source(index), io_.saved(index)) : Tuple(io_.source(index));
            align(io_.source, width);
            align(io_.saved, positions ? width : 1);
        }
        Ranges vectors = step_.source;
        vectors[along_] = {vectors[along_].begin / width, vectors[along_].end / width};
        hold(loaded, vectors, level, one_row);
        loaded.bound(lane, 0, width);
        if (width > 1) loaded.vectorize(lane);
        Partial value = loaded(with_lane(at(along_, cell_[along_] / width), cell_[along_] % width));
        if (value.position.defined()) value.position = cast<int>(value.position);
        return value;
    }

    Expr share(const Point &origin) const {
        if (view_.divisor == Divisor::Number) return static_cast<float>(1 / view_.divisor_number);
        Expr product;
        for (int axis = 0; axis < pooled_rank(view_); axis++) {
            const Expr factor =
                axis_share(view_, axis, origin[axis] + (backward() ? in_source(axis) : in_result(axis)));
            product = product.defined() ? product * factor : factor;
        }
        return product;
    }

    // The source as the reducer wants it, with padding that changes no result.
    Func enter(const Halide::LoopLevel &level, bool one_row) const {
        Partial value = load(level, one_row);
        if (!route_.from.shared && !backward()) value = io_.enter(value.value);
        if (!route_.from.shared && backward() && view_.op == Op::Avg) value.value *= share(route_.from.origin);
        Expr inside = cast<bool>(1);
        for (int axis = 0; axis < max_rank; axis++) {
            const Window &w = view_.windows[axis];
            // A clamped tap repeats a cell of its own window, which does a plain max no harm.
            const bool repeats = io_.reducer() != Reducer::Argmax && is_idempotent(io_.reducer()) && w.dilation == 1 &&
                                 (axis != along_ || step_.load_width == 1);
            if (!step_.pools[axis] || repeats || (!backward() && !w.is_clipped())) continue;
            inside = inside &&
                     below(route_.source_origin[axis] + in_source(axis), constant(backward() ? w.outputs : w.length));
        }
        value.value = select(inside, value.value, identity(io_.reducer()));
        Func entered("entered");
        entered(at()) = value.tuple();
        hold(entered, step_.source, level, one_row);
        return entered;
    }

    Partial pool_spans(const Func &input, int axis) const {
        const Window &w = view_.windows[axis];
        const Expr weight = constant(radix(view_, axis));
        Spans span(io_.reducer(), w, [&](int64_t cell) {
            return Partial(input(at(axis, constant(cell)))).moved(constant(cell) * weight);
        });
        std::vector<Expr> values, positions;
        for (int64_t output = 0; output < step_.tile[axis]; output++) {
            const int64_t start = w.cell(output, 0);
            const Partial window = span(start, start + w.kernel - 1).moved(constant(-start) * weight);
            values.push_back(window.value);
            positions.push_back(window.position);
        }
        return {mux(cell_[axis], values), positions[0].defined() ? mux(cell_[axis], positions) : Expr()};
    }

    Partial pool_axis(const Func &input, int axis) const {
        const Window &w = view_.windows[axis];
        if (shares_spans(w, step_.tile[axis], io_.spec.pass)) return pool_spans(input, axis);
        std::vector<Partial> taps;
        for (int64_t tap = 0; tap < w.kernel; tap++) {
            const Partial value = input(at(axis, cell_[axis] * constant(w.stride) + constant(w.cell(0, tap))));
            taps.push_back(value.moved(constant(tap * radix(view_, axis))));
        }
        return join(io_.reducer(), taps);
    }

    Expr in_box(int axis, const Expr &cell) const {
        return clamp(cell, constant(step_.source[axis].begin), constant(step_.source[axis].end - 1));
    }

    Expr spread_axis(const Func &input, int axis) const {
        const Window &w = view_.windows[axis];
        std::vector<Expr> phases;
        for (int64_t phase = 0; phase < std::min(w.stride, step_.tile[axis]); phase++) {
            std::vector<Partial> terms;
            for (const Reader &reader : readers(w, phase))
                terms.emplace_back(
                    input(at(axis, in_box(axis, cell_[axis] / constant(w.stride) + constant(reader.offset)))));
            phases.push_back(terms.empty() ? Expr(0.0f) : join(Reducer::Sum, terms).value);
        }
        return phases.size() == 1 ? phases[0] : mux(cell_[axis] % constant(w.stride), phases);
    }

    // Innermost axis first, which settles ties in row-major order and lets each row go as soon as it is pooled.
    Func pool_axes() const {
        Func rows("pooled");
        Func stage = step_.pools[0] ? enter({rows, cell_[1]}, true) : enter(each_thread_, false);
        Ranges box = step_.source;
        for (int axis = 0; axis < max_rank; axis++) {
            if (!step_.pools[axis]) continue;
            Func pooled = axis == 0 ? rows : Func("pooled");
            pooled(at()) = backward() ? Tuple(spread_axis(stage, axis)) : pool_axis(stage, axis).tuple();
            box[axis] = {0, step_.tile[axis]};
            hold(pooled, box, each_thread_);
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
        const std::array<Expr, max_rank> output{(cell_[0] + constant(x.pad_begin)) / constant(x.stride) - r.x, r.y,
                                                r.z};
        Expr reads = cast<bool>(1);
        Expr position = 0;
        for (int axis = 0; axis < max_rank; axis++) {
            const Window &w = view_.windows[axis];
            const Expr distance = cell_[axis] + constant(w.pad_begin) - output[axis] * constant(w.stride);
            reads = reads && distance >= 0 && distance < constant(w.reach()) && distance % constant(w.dilation) == 0;
            position += distance / constant(w.dilation) * constant(radix(view_, axis));
        }
        Func sum("sum");
        const Partial sent =
            enter({sum, r.y}, true)(cell_[channel_axis], in_box(0, output[0]), r.y, r.z, thread_, block_);
        sum(at()) = 0.0f;
        sum(at()) = select(reads && sent.position == position, sum(at()) + sent.value, sum(at()));
        hold(sum, tile_box(), each_thread_);
        Halide::Stage update = sum.update();
        update.reorder(cell_[channel_axis], cell_[0], cell_[1], cell_[2], r.x, r.y, r.z).unroll(r.x);
        for (const Var &cell : cell_) update.unroll(cell);
        if (!loops_over_rows(view_, step_)) update.unroll(r.y).unroll(r.z);
        return sum;
    }

    // No real winner comes before the first real tap, so raising a position to this corrects a win by padding.
    Expr first_real_position() const {
        Expr position = 0;
        for (int axis = 0; axis < max_rank; axis++) {
            const Window &w = view_.windows[axis];
            if (w.pad_begin == 0) continue;
            const Expr start = (route_.to.origin[axis] + in_result(axis)) * constant(w.stride) - constant(w.pad_begin);
            position += max(constant(w.dilation - 1) - start, 0) / constant(w.dilation) * constant(radix(view_, axis));
        }
        return position;
    }

    Func finish(const Func &pooled) const {
        Partial value = pooled(at());
        if (!route_.to.shared && view_.op == Op::Avg && !backward()) value.value *= share(route_.to.origin);
        if (value.position.defined()) {
            value.position =
                cast(io_.saved_type(), route_.to.shared ? value.position : max(value.position, first_real_position()));
        }
        Func finished("finished");
        finished(at()) = route_.to.shared ? value.tuple() : io_.leave(value);
        hold(finished, tile_box(), each_thread_);
        return finished;
    }

    Halide::LoopLevel store(const Func &finished, const Expr &blocks) {
        const Array &to = route_.to;
        const int width = step_.store_width;
        const int threads = io_.schedule.block_threads;
        const bool one_step = io_.schedule.algorithm == Algorithm::Separable;
        Halide::Region domain{{0, width}};
        for (int i = 0; i < tile_axes; i++)
            domain.emplace_back(0, constant(step_.tile[memory_order[i]] / (memory_order[i] == along_ ? width : 1)));
        constexpr int round_index = tile_axes + 1, thread_index = round_index + 1, block_index = thread_index + 1;
        domain.emplace_back(0, constant(one_step ? 1 : ceil_div(step_.threads(), threads)));
        domain.emplace_back(0, threads);
        if (!to.shared) domain.emplace_back(0, blocks);
        Halide::RDom r(domain);

        const Expr block = to.shared ? Expr(block_) : Expr(r[block_index]);
        const Expr thread = (one_step ? block : r[round_index]) * threads + r[thread_index];
        const auto here = [&](const Expr &e) {
            return Halide::Internal::substitute({{thread_.name(), thread}, {block_.name(), block}}, e);
        };
        Point cell;
        std::vector<Expr> held;
        for (int i = 0; i < axes; i++) {
            const int axis = memory_order[i];
            const Expr offset = axis == item_axis ? Expr(0) : r[i + 1] * (axis == along_ ? width : 1);
            cell[axis] = place_[axis] * constant(step_.tile[axis]) + offset;
            const int64_t region = step_.region[axis];
            if (axis == item_axis ? !one_step : region % step_.tile[axis] != 0)
                r.where(here(below(cell[axis], constant(region))));
            if (!to.shared && (axis == item_axis || to.extents[axis] % region != 0)) {
                r.where(here(
                    below(to.origin[axis] + cell[axis], axis == item_axis ? io_.items : constant(to.extents[axis]))));
            }
            if (axis != item_axis) held.push_back(axis == along_ ? offset + r[0] : offset);
        }
        held.insert(held.end(), {thread, block});
        const Expr index = element(here(vector_at(to, cell, width, false)), width, r[0]);

        Func func = to.shared.value_or(io_.result);
        (to.shared ? func(index, block_) : func(index)) = finished(held);
        Halide::Stage stage = store_from_threads(func, r, width, tile_axes, thread_index);
        each_thread_.set({func, r[round_index]});
        if (to.shared) return {};
        stage.gpu_blocks(r[block_index]);
        align(func, width);
        return {func, r[block_index]};
    }

    const KernelIo &io_;
    const View &view_;
    const Step &step_;
    const Route &route_;
    int along_;  // The axis of vectors.
    std::array<Var, tile_axes> cell_{Var("x"), Var("y"), Var("z"), Var("c")};
    Var thread_{"thread"};  // Counts through all of the step's threads.
    Var block_ = block_number();
    Point place_;  // Of that thread.
    Halide::LoopLevel each_thread_;
};

}  // namespace

Point unravel(Expr number, const Extents &counts) {
    Point place;
    for (const int axis : memory_order) {
        const Divider count{constant(axis == item_axis ? 1 : counts[axis])};
        place[axis] = axis == item_axis ? number : count.remainder(number);
        number = count.quotient(number);
    }
    return place;
}

Halide::LoopLevel define_step(const KernelIo &io, const Step &step, const Route &route, const Expr &blocks) {
    return StepBuilder(io, step, route).define(blocks);
}

}  // namespace pooltune::internal::gpu
