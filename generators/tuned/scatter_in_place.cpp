// Max backward along channels, for images too large for scratch memory. Cutting them into tiles would visit the outputs
// near each cut twice, which in three axes is most of them. So this zeroes the result and adds straight into it.
#include "generators/tuned/kernel_io.h"
#include "generators/tuned/windows.h"
#include "schedules/tiling.h"

namespace pooltune::internal {

using Halide::Expr;

void scatter_in_place(const KernelIo &io) {
    const View &view = io.spec.view;
    const Tiling tiling(io.spec, io.schedule);
    const int lanes = io.schedule.vector_width;
    const Expr channels = constant(tiling.cuts[channel_axis].tile);
    const Expr cells = constant(view.item_inputs() / view.inner);
    const Halide::Range blocks{io.part_begin, io.part_end - io.part_begin};
    const auto element = [&](const Expr &item, const Expr &extent, const Expr &cell, const Expr &block) {
        return (item * extent + cell) * constant(view.inner) + block * channels;
    };

    Halide::Func result = io.result;
    const Halide::RDom all({{0, channels}, {0, cells}, blocks, {0, io.items}}, "cell");
    result(element(all[3], cells, all[1], all[2]) + all[0]) = io.zero();
    result.update(0).allow_race_conditions().vectorize(all[0], lanes, Halide::TailStrategy::GuardWithIf);

    const Halide::Var channel("channel"), x("x"), y("y"), z("z"), block("block"), item("item");
    const auto outputs = [&](int axis) { return constant(view.windows[axis].outputs); };
    const Expr output =
        element(item, outputs(0) * outputs(1) * outputs(2), (z * outputs(1) + y) * outputs(0) + x, block);
    const std::array<Expr, max_rank> taps = taps_of(view, io.saved(output + channel));
    Expr cell = 0;
    for (int axis = max_rank - 1; axis >= 0; axis--) {
        const Window &w = view.windows[axis];
        const Expr start = first_tap(w, std::array{x, y, z}[axis]);
        cell = cell * constant(w.length) + start + Halide::cast<int>(taps[axis]) * constant(w.dilation);
    }
    Halide::Func targets("targets");
    targets(channel, x, y, z, block, item) = element(item, cells, clamp(cell, 0, cells - 1), block) + channel;

    const Halide::RDom r({{0, channels}, {0, outputs(0)}, {0, outputs(1)}, {0, outputs(2)}, blocks, {0, io.items}},
                         "visit");
    const std::map<std::string, Expr> visited{
        {x.name(), r[1]}, {y.name(), r[2]}, {z.name(), r[3]}, {block.name(), r[4]}, {item.name(), r[5]}};
    result(unsafe_promise_clamped(targets(r[0], r[1], r[2], r[3], r[4], r[5]), 0, constant(max_extent - 1))) +=
        io.source(Halide::Internal::substitute(visited, output) + r[0]);
    result.update(1).unroll(r[0], lanes, Halide::TailStrategy::GuardWithIf);
    targets.compute_at(result, r[2]).store_in(Halide::MemoryType::Register);
    targets.vectorize(channel, lanes, Halide::TailStrategy::ShiftInwards);
}

}  // namespace pooltune::internal
