#include "generators/tuned/axis_pool.h"

#include <map>

#include "generators/tuned/windows.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

Box with_range(Box box, int axis, Range range) {
    box[axis] = range;
    return box;
}

std::string stage_name(std::string_view what, int axis) {
    return concat(what, "_", std::string(1, "xyz"[axis]));
}

class AxisPool {
public:
    AxisPool(Tile &tile, const Field &input, int axis, const Window &window, int64_t radix)
        : tile_(tile), input_(input), axis_(axis), window_(window), radix_(radix), reducer_(tile.io().reducer()) {}

    Field pool() {
        const Range outputs = tile_.tiling().result[axis_];
        if (window_.adaptive) return by_bounds(outputs);
        const bool overlap = window_.kernel > window_.stride && window_.dilation == 1 && outputs.size() > 1;
        if (!tile_.is_packed(axis_) && overlap && tile_.io().schedule.sharing == Sharing::Blocks)
            return by_blocks(outputs);
        if (axis_ == 0 && input_.home == Field::Home::Tensor && loads_by_phase(tile_.io().spec, tile_.io().schedule))
            return by_phases(outputs);
        const bool doubling = tile_.is_packed(axis_) && uses_doubling(window_);
        return spans(window_.kernel, outputs, window_.stride, -window_.pad_begin, doubling);
    }

private:
    // `field` at `cell`, with its position counted from tap `number`. Where that is harmless, the nearest real cell
    // stands in for padding and reports its own position, which saves a select.
    Partial tap(const Field &field, const Box &box, const Expr &cell, const Expr &number) const {
        Partial value = tile_.read(field, box, place_along(axis_, cell));
        // Halide would give the value and the position a load each, at addresses that LLVM cannot tell are the same.
        if (has_position(reducer_) && field.home == Field::Home::Tensor && tile_.is_packed(axis_)) {
            value.value = tile_.read(tile_.hold(tile_.define("tap", box, Halide::Tuple(value.value))), box);
        }
        const auto border = tile_.border(field, axis_, cell);
        const bool reads_nearest = !tile_.is_packed(axis_) || field.home != Field::Home::Tensor;
        if (border && reads_nearest && is_idempotent(reducer_) && window_.dilation == 1) {
            return value.moved((number + border->nearest - cell) * constant(radix_));
        }
        if (border) value.value = select(border->inside, value.value, tile_.io().enter(tile_.io().nothing()).value);
        return value.moved(number * constant(radix_));
    }

    // How `taps` taps are made of at most three shorter spans, each given as its first tap and its length.
    std::vector<std::pair<int64_t, int64_t>> pieces(int64_t taps, bool doubling) const {
        int64_t count = taps;
        if (doubling && taps > 3) {
            if (!is_idempotent(reducer_) && taps % 2 != 0 && taps % 3 != 0) return {{0, taps - 1}, {taps - 1, 1}};
            count = taps % 3 == 0 || (is_idempotent(reducer_) && taps > 8) ? 3 : 2;
        }
        const int64_t length = ceil_div(taps, count);
        std::vector<std::pair<int64_t, int64_t>> all{{0, length}};
        for (int64_t i = 1; i < count; i++) all.emplace_back(i * (taps - length) / (count - 1), length);
        return all;
    }

    // Element n of `range` joins `taps` taps from cell n * stride + shift on.
    Field spans(int64_t taps, Range range, int64_t stride, int64_t shift, bool doubling) {
        const Box box = with_range(input_.box, axis_, range);
        const auto parts = pieces(taps, doubling);
        std::map<int64_t, Field> shorter;
        std::vector<Partial> joined;
        for (const auto &[first, length] : parts) {
            if (!shorter.contains(length)) {
                const int64_t reach = (length - 1) * window_.dilation;
                Range starts{range.begin * stride + shift,
                             (range.end - 1) * stride + shift + (taps - length) * window_.dilation + 1};
                if (tile_.tiling().cuts[axis_].is_whole()) {  // Spans that miss the input are not worth lanes.
                    starts.begin = std::max(starts.begin, -reach);
                    starts.end = std::max(std::min(starts.end, input_.box[axis_].end), starts.begin + 1);
                }
                const Field field = length == 1 ? input_ : spans(length, starts, 1, 0, doubling);
                shorter[length] = tile_.for_taps(field, axis_, stride, box);
            }
            const Expr cell =
                tile_.coordinate(box, axis_) * constant(stride) + constant(shift + first * window_.dilation);
            joined.push_back(tap(shorter[length], box, cell, constant(first)));
        }
        return tile_.define(stage_name(concat("span", taps), axis_), box, join(reducer_, joined).tuple());
    }

    // An adaptive window is at most one tap short of the longest. Its last cell then comes twice, or counts nothing.
    Field by_bounds(Range outputs) {
        const Box box = with_range(input_.box, axis_, outputs);
        const Field cells = tile_.for_taps(input_, axis_, 0, box);
        const Expr output = tile_.coordinate(box, axis_);
        const Expr first = first_tap(window_, output);
        const Expr last = last_tap(window_, output);
        std::vector<Partial> joined;
        for (int64_t number = 0; number < window_.kernel; number++) {
            const bool is_last = number + 1 == window_.kernel;
            const Expr cell = first + constant(number);
            Partial value = tile_.read(cells, box, place_along(axis_, is_last ? last : cell));
            if (is_last && !is_idempotent(reducer_)) value.value = select(cell == last, value.value, tile_.io().zero());
            joined.push_back(value.moved(constant(number * radix_)));
        }
        return tile_.define(stage_name("bounds", axis_), box, join(reducer_, joined).tuple());
    }

    // Taps less than a stride apart come out of the same loads.
    Field by_phases(Range outputs) {
        const Box box = with_range(input_.box, axis_, outputs);
        const int64_t stride = window_.stride;
        const int64_t latest = std::max(window_.cell(0, window_.kernel - 1) - (stride - 1), window_.cell(0, 0));
        std::map<int64_t, std::vector<Field>> loads;
        std::vector<Partial> joined;
        for (int64_t number = 0; number < window_.kernel; number++) {
            const int64_t cell = window_.cell(0, number);
            const int64_t shift = std::clamp(cell - floor_mod(cell, stride), window_.cell(0, 0), latest);
            if (!loads.contains(shift)) loads[shift] = tile_.deinterleave(input_, static_cast<int>(stride), shift, box);
            joined.push_back(Partial(tile_.read(loads[shift][cell - shift], box)).moved(constant(number * radix_)));
        }
        return tile_.define(stage_name("phases", axis_), box, join(reducer_, joined).tuple());
    }

    // Van Herk's method: a window is the end of one block of cells joined to the start of the next, and neighbouring
    // windows share those. Positions are counted from cell 0 meanwhile, which narrow types survive by wrapping.
    Field by_blocks(Range outputs) {
        const Box box = with_range(input_.box, axis_, outputs);
        const Field cells = tile_.for_taps(input_, axis_, window_.stride, box);
        Spans span(reducer_, window_, [&](int64_t cell) { return tap(cells, box, constant(cell), constant(cell)); });
        std::vector<Expr> values, positions;
        for (int64_t output = 0; output < outputs.end; output++) {
            const int64_t start = window_.cell(output, 0);
            const Range have = input_.box[axis_];
            const int64_t first = std::clamp(start, have.begin, have.end);
            const int64_t last = std::max(first, std::min(start + window_.kernel, have.end) - 1);
            const Partial result = start + window_.kernel <= have.begin
                                       ? tile_.io().enter(tile_.io().nothing())
                                       : span(first, last).moved(constant(-start * radix_));
            values.push_back(result.value);
            positions.push_back(result.position);
        }
        const Expr output = tile_.coordinate(box, axis_);
        const Partial chosen(mux(output, values), has_position(reducer_) ? mux(output, positions) : Expr());
        return tile_.define(stage_name("blocks", axis_), box, chosen.tuple());
    }

    Tile &tile_;
    Field input_;
    int axis_;
    Window window_;
    int64_t radix_;
    Reducer reducer_;
};

}  // namespace

Field pool_axis(Tile &tile, const Field &input, int axis, const Window &window, int64_t radix) {
    return AxisPool(tile, input, axis, window, radix).pool();
}

std::vector<Reader> readers(const Window &window, int64_t phase) {
    std::vector<Reader> all;
    for (int64_t tap = window.kernel - 1; tap >= 0; tap--) {
        const int64_t distance = phase - window.cell(0, tap);
        if (floor_mod(distance, window.stride) == 0) all.push_back({distance / window.stride, tap});
    }
    return all;
}

// Each phase of the stride is a short sum at the outputs' own resolution, and the cells then interleave the phases.
Field spread_axis(Tile &tile, const Field &input, int axis, bool by_tap, bool last) {
    const Window &window = tile.window(axis);
    const Range cells = tile.tiling().result[axis];
    const Box coarse = with_range(input.box, axis, {0, ceil_div(cells.end, window.stride)});
    const Field sent = tile.for_taps(input, axis, 1, coarse);
    const int64_t members = by_tap ? input.func.outputs() / window.kernel : 1;
    const int64_t count = std::min(window.stride, cells.end);
    const Expr zero = tile.io().zero();
    std::vector<Expr> sums;  // By member, then phase.
    for (int64_t i = 0; i < members * count; i++) {
        std::vector<Partial> terms;
        for (const Reader &reader : readers(window, i % count)) {
            const Expr output = tile.coordinate(coarse, axis) + constant(reader.offset);
            const Halide::Tuple values = as_tuple(tile.read(sent, coarse, place_along(axis, output)));
            const Expr &value = values[by_tap ? reader.tap * members + i / count : 0];
            const auto border = tile.border(sent, axis, output);
            terms.emplace_back(border ? select(border->inside, value, zero) : value);
        }
        const Expr sum = terms.empty() ? zero : join(Reducer::Sum, terms).value;
        sums.push_back(last ? tile.io().leave(sum)[0] : sum);
    }
    Field phases = tile.define(stage_name("phases", axis), coarse, Halide::Tuple(sums));
    if (count == 1 && cells == coarse[axis]) return phases;

    const Box box = with_range(input.box, axis, cells);
    phases = tile.for_taps(phases, axis, window.stride, box);
    const Expr cell = tile.coordinate(box, axis);
    const Expr stride = constant(window.stride);
    const Expr step = tile.is_packed(axis) ? lane_quotient(cell, window.stride) : cell / stride;
    const Expr phase = tile.is_packed(axis) ? lane_remainder(cell, window.stride) : cell % stride;
    const std::vector<Expr> all = as_tuple(tile.read(phases, box, place_along(axis, step))).as_vector();
    std::vector<Expr> values;
    for (auto first = all.begin(); first != all.end(); first += count)
        values.push_back(count == 1 ? *first : mux(phase, std::vector(first, first + count)));
    return tile.define(stage_name("spread", axis), box, Halide::Tuple(values));
}

}  // namespace pooltune::internal
