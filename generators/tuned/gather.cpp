// Max backward for small windows: each cell asks the outputs that read it whether it won.
#include "generators/tuned/axis_pool.h"
#include "generators/tuned/windows.h"

namespace pooltune::internal {
namespace {

using Halide::Expr;

constexpr int no_position = 255;  // Windows that are gathered have fewer taps than this.

// With mask registers the masked add is one instruction. Without them a blend is slower than AND and add.
Expr add_if(const KernelIo &io, const Expr &sum, const Expr &won, const Expr &gradient) {
    if (!sum.defined()) return select(won, gradient, io.zero());
    return io.spec.target == Target::X86_64_V4 ? select(won, sum + gradient, sum)
                                               : sum + select(won, gradient, io.zero());
}

// Whether `output` saved `position`, which counts only if the output `is_real`.
Expr names(const KernelIo &io, const Partial &output, const Expr &position, const Expr &is_real) {
    return output.position ==
           Halide::cast(output.position.type(), select(is_real, position, no_position) + io.hidden_zero());
}

// For each of `taps` along x, what a column of outputs sends to the cells at these phases of the strides along y and z.
std::vector<Expr> column_sums(const Tile &tile, const Field &outputs, const Box &box, const std::vector<Expr> &taps,
                              int64_t phase_y, int64_t phase_z) {
    const auto step = [&](int axis) {
        const Expr cell = tile.coordinate(box, axis);
        const int64_t stride = tile.window(axis).stride;
        return tile.is_packed(axis) ? lane_quotient(cell, stride) : cell / constant(stride);
    };
    const int64_t width = tile.window(0).kernel;
    std::vector<Expr> sums(taps.size());
    for (const Reader &z : readers(tile.window(2), phase_z)) {
        for (const Reader &y : readers(tile.window(1), phase_y)) {
            const Place place{Expr(), step(1) + constant(y.offset), step(2) + constant(z.offset)};
            const Partial output = tile.read(outputs, box, place);
            Expr inside = Halide::cast<bool>(1);
            for (const int axis : {1, 2}) {
                if (const auto border = tile.border(outputs, axis, place[axis])) inside = inside && border->inside;
            }
            for (size_t tap = 0; tap < taps.size(); tap++) {
                const Expr position = constant((z.tap * tile.window(1).kernel + y.tap) * width) + taps[tap];
                sums[tap] = add_if(tile.io(), sums[tap], names(tile.io(), output, position, inside), output.value);
            }
        }
    }
    if (!sums[0].defined()) sums.assign(taps.size(), tile.io().zero());
    return sums;
}

// Where windows do not overlap along x, each cell can take a copy of its one output, and then has one tap to test.
Field copy_to_cells(Tile &tile, const Field &outputs, Expr &tap) {
    const Window &w = tile.window(0);
    const Box box{tile.tiling().result[0], outputs.box[1], outputs.box[2]};
    const Expr reach = tile.coordinate(box, 0) + constant(w.pad_begin);
    const Expr output = lane_quotient(reach, w.stride);
    const Field held = tile.for_taps(outputs, 0, w.stride, box);
    Partial copy = tile.read(held, box, place_along(0, output));
    tap = lane_remainder(reach, w.stride);
    Expr is_read = tap < constant(w.kernel);
    if (const auto border = tile.border(held, 0, output)) is_read = is_read && border->inside;
    copy.value = select(is_read, copy.value, tile.io().zero());
    return tile.hold(tile.define("copies", box, copy.tuple()));
}

// No phase repeats, so a row of cells is unrolled, and each works out its outputs. Along x, that folds to constants.
Field gather_adaptive(const Tile &tile, const Field &outputs) {
    struct Reading {
        Place output;
        Expr position = 0, is_real_column = Halide::Internal::const_true(), is_real_row = is_real_column;
    };
    const KernelIo &io = tile.io();
    const Box &box = tile.tiling().result;
    std::vector<Reading> readings(1);
    for (int axis = 0; axis < pooled_rank(io.spec.view); axis++) {
        Window w = tile.window(axis);
        w.adaptive = true;  // Those that are evenly spaced follow the same formula.
        const Window covering = transposed(w);
        const Expr cell = tile.coordinate(box, axis);
        std::vector<Reading> more;
        for (int64_t number = 0; number < covering.kernel; number++) {
            for (Reading reading : readings) {
                const Expr output = reading.output[axis] = first_tap(covering, cell) + constant(number);
                reading.position += (cell - first_tap(w, output)) * constant(radix(io.spec.view, axis));
                Expr &is_real = axis == 0 ? reading.is_real_column : reading.is_real_row;
                is_real = is_real && output <= last_tap(covering, cell);
                more.push_back(reading);
            }
        }
        readings = more;
    }
    Expr sum;
    for (const Reading &reading : readings) {
        const Partial output = tile.read(outputs, box, reading.output);
        const Expr added = add_if(io, sum, names(io, output, reading.position, reading.is_real_row), output.value);
        sum = sum.defined() ? select(reading.is_real_column, added, sum) : added;
    }
    return tile.define("gradient", box, io.leave(sum));
}

}  // namespace

// Masking comes before the move along x, so lanes along rows need one shuffle for each tap along x, not two per tap.
void gather_winners(const KernelIo &io) {
    Tile tile(io);
    const Tiling &tiling = tile.tiling();
    const Expr position = Halide::cast(io.position_type(), tile.load(io.saved, 0));
    Field outputs = tile.define_in_tensor("outputs", {io.enter(tile.load(io.source, io.nothing())).value, position});

    if (is_adaptive(io.spec.view)) return tile.store(gather_adaptive(tile, outputs), {.axes = {true}});

    std::vector<Expr> taps;
    const bool copies = copies_outputs(io.spec, io.schedule);
    if (copies) outputs = copy_to_cells(tile, outputs, taps.emplace_back());
    for (int64_t tap = 0; tap < tile.window(0).kernel && !copies; tap++) taps.push_back(constant(tap));

    const Box box{outputs.box[0], tiling.result[1], tiling.result[2]};
    const int64_t stride_y = tile.window(1).stride;
    outputs = tile.for_taps(outputs, 1, stride_y, box);
    std::vector<std::vector<Expr>> by_phase(taps.size());
    for (int64_t phase_z = 0; phase_z < tile.window(2).stride; phase_z++) {
        for (int64_t phase_y = 0; phase_y < stride_y; phase_y++) {
            const std::vector<Expr> sums = column_sums(tile, outputs, box, taps, phase_y, phase_z);
            for (size_t tap = 0; tap < sums.size(); tap++) by_phase[tap].push_back(sums[tap]);
        }
    }
    const Expr y = tile.coordinate(box, 1);
    const Expr phase = tile.coordinate(box, 2) % constant(tile.window(2).stride) * constant(stride_y) +
                       (tile.is_packed(1) ? lane_remainder(y, stride_y) : y % constant(stride_y));
    std::vector<Expr> columns;
    columns.reserve(by_phase.size());
    for (const std::vector<Expr> &sums : by_phase) columns.push_back(mux(phase, sums));

    const Field sums = tile.define("columns", box, Halide::Tuple(columns));
    tile.store(
        copies ? tile.define("gradient", box, io.leave(tile.read(sums, box))) : spread_axis(tile, sums, 0, true, true),
        {.run = tile.is_packed(0), .axes = {true, true, true}});
}

}  // namespace pooltune::internal
