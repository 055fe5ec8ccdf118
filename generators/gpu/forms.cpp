#include "generators/gpu/forms.h"

#include <bit>

#include "generators/gpu/global.h"
#include "generators/gpu/step.h"
#include "schedules/gpu/schedules.h"

namespace pooltune::internal::gpu {
namespace {

using Halide::Expr;

void pool_in_registers(const KernelIo &io, const Tiles &tiles) {
    const Step &step = tiles.steps[0];
    const Point zero{0, 0, 0, 0, 0};
    const Expr threads = io.items * constant(step.threads() / step.count(item_axis));
    define_step(io, step, {{tiles.source, zero}, {tiles.result, zero}, zero},
                (threads - 1) / io.schedule.block_threads + 1);
}

void pool_through_shared(const KernelIo &io, const Tiles &tiles) {
    const Point place =
        unravel(block_number(), {tiles.count(0), tiles.count(1), tiles.count(2), tiles.count(channel_axis)});
    Point in_source, in_result, first_held, in_shared;
    for (int axis = 0; axis < axes; axis++) {
        in_source[axis] = place[axis] * constant(tiles.advance[axis]);
        in_result[axis] = place[axis] * constant(tiles.block[axis]);
        first_held[axis] = in_source[axis] + constant(tiles.shared[axis].begin);
        in_shared[axis] = constant(-tiles.shared[axis].begin);
    }
    const Halide::Var index("index");
    std::vector<Expr> undefined{Halide::undef(arithmetic_of(io).nothing().type())};
    if (io.reducer() == Reducer::Argmax) undefined.push_back(Halide::undef(io.saved_type()));
    Halide::Func rows("rows");
    rows(index, block_number()) = Halide::Tuple(undefined);

    const Extents held = sizes(tiles.shared);
    const Expr blocks = ((io.items - 1) / constant(tiles.block[item_axis]) + 1) * constant(tiles.blocks_per_group());
    define_step(io, tiles.steps[0], {{tiles.source, first_held}, {held, {0, 0, 0, 0, 0}, rows}, in_source}, blocks);
    const Halide::LoopLevel each_block =
        define_step(io, tiles.steps[1], {{held, in_shared, rows}, {tiles.result, in_result}, in_source}, blocks);
    rows.compute_at(each_block).store_in(Halide::MemoryType::GPUShared).bound(index, 0, constant(volume(held)));
}

}  // namespace

void pool_tiles(const KernelIo &io) {
    const Tiles tiles(io.spec, io.schedule);
    io.schedule.algorithm == Algorithm::Staged ? pool_through_shared(io, tiles) : pool_in_registers(io, tiles);
}

void pool_globally(const KernelIo &io) {
    const View &view = io.spec.view;
    const Schedule &s = io.schedule;
    const bool rows = s.lanes == Lanes::Rows;
    const int run = rows ? s.vector_width : 1;
    const int channels = s.vector_width / run;
    const Arithmetic arithmetic = arithmetic_of(io);
    const GlobalPooling pooling{
        .source = io.source,
        .saved = io.saved,
        .x = io.x,
        .y = io.y,
        .result = io.result,
        .arithmetic = arithmetic,
        .cells = {constant(view.windows[0].length / run)},
        .columns = {constant(view.inner / channels)},
        .divisor = [&](const Expr &) { return arithmetic.divisor(view.op == Op::Avg ? view.divisor_number : 1); },
        .channels = channels,
        .run = run,
        .threads = s.block_threads,
        .unroll = std::max(s.unroll, 1)};
    if (s.algorithm == Algorithm::Broadcast) {
        broadcast(pooling, io.items * constant(view.item_inputs() / s.vector_width));
        return;
    }
    const auto bits = [](int number) { return std::countr_zero(static_cast<unsigned>(number)); };
    const Team team{bits(s.team), bits(team_spacing(s)), s.exchange == Exchange::Warp};
    reduce(pooling, team, io.items * pooling.columns.value);
}

}  // namespace pooltune::internal::gpu
