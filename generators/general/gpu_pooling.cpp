// The general GPU kernels that pool.
#include "generators/general/gpu_planes.h"
#include "generators/gpu/global.h"
#include "problem/kernel_abi.h"

namespace pooltune::internal::general {
namespace {

using Halide::cast;
using Halide::Expr;
using Loop = GpuPlanes::Loop;

void declare_pooled(GpuIo &io) {
    std::vector types{io.values(POOLTUNE_GPU_RESULT)};
    if (io.variant.pass == Pass::ForwardTraining) types.push_back(io.positions(POOLTUNE_GPU_SAVED));
    io.declare_result(types);
}

class WindowPooling {
public:
    explicit WindowPooling(GpuIo &io) : io_(io), a_(io.arithmetic), planes_(io) {}

    // Joins a result's real taps.
    void forward() {
        const GpuTensor x = io_.input(POOLTUNE_GPU_SOURCE, &GpuIo::values, io_.p.inputs);
        Taps taps = taps_of(planes_.thread(), planes_.cell());
        const Partial next(a_.term(a_.load(planes_.load(taps.loop, x, taps.cell))),
                           a_.reducer == Reducer::Argmax ? io_.position(taps.tap) : Expr());
        Partial all =
            planes_.reduce(planes_.thread(), taps.loop, taps.counts, running(), next, io_.position(taps.first));
        all.value = a_.finish(all.value,
                              a_.op == Op::Avg ? planes_.keep(planes_.thread(), io_.divisor(planes_.cell())) : Expr());
        planes_.store(io_.p.outputs, all.tuple());
    }

    // Adds up what the outputs that read a cell send to it.
    void backward() {
        Loop loop = GpuPlanes::inside(planes_.thread());
        GpuPoint counts, output, tap;
        Expr reads = cast<bool>(1);
        for (int axis = 0; axis < max_rank; axis++) {
            const gpu::Span steps = io_.reader_steps(axis, planes_.cell()[axis]);
            counts[axis] = planes_.keep(planes_.thread(), steps.count);
            const Expr step = planes_.keep(planes_.thread(), steps.first) + loop.vars[axis];
            const GpuIo::Reader reader = io_.reader(axis, planes_.cell()[axis], step);
            output[axis] = planes_.keep(loop, reader.output);
            tap[axis] = reader.tap;
            reads = reads && reader.reads;
        }
        const Expr sent = sent_by(loop, output, planes_.keep(loop, io_.position(tap)));
        const Expr next = select(planes_.keep(loop, reads), sent, a_.nothing());
        planes_.store(io_.p.inputs, planes_.reduce(planes_.thread(), loop, counts, running(), next).tuple());
    }

private:
    // A loop over the real taps of one window.
    struct Taps {
        Loop loop;
        GpuPoint first{}, counts{}, tap{}, cell{};
    };

    Taps taps_of(const Loop &outer, const GpuPoint &output) const {
        Taps taps{GpuPlanes::inside(outer)};
        for (int axis = 0; axis < max_rank; axis++) {
            const gpu::Span span = io_.valid_taps(axis, output[axis]);
            taps.first[axis] = planes_.keep(outer, span.first);
            taps.counts[axis] = planes_.keep(outer, span.count);
            taps.tap[axis] = taps.first[axis] + taps.loop.vars[axis];
            taps.cell[axis] = io_.cell(axis, output[axis], taps.tap[axis]);
        }
        return taps;
    }

    gpu::Running running() const { return {a_.reducer, a_.type, io_.constants.long_sum != 0}; }

    // `position` is the cell's in the window of `output`.
    Expr sent_by(const Loop &loop, const GpuPoint &output, const Expr &position) {
        const auto load_output = [&](int role, GpuIo::Kind kind) {
            return planes_.load(loop, io_.input(role, kind, io_.p.outputs), output);
        };
        const Expr dy = load_output(POOLTUNE_GPU_SOURCE, &GpuIo::values);
        if (a_.op == Op::Avg) return dy * planes_.keep(loop, io_.divisor(output));
        if (!reads_xy(a_.op, a_.pass))
            return select(load_output(POOLTUNE_GPU_SAVED, &GpuIo::positions) == position, dy, a_.nothing());
        const GpuTensor inputs = io_.input(POOLTUNE_GPU_X, &GpuIo::values, io_.p.inputs);
        const Expr x = planes_.load(planes_.thread(), inputs, planes_.cell());
        const Expr y = load_output(POOLTUNE_GPU_Y, &GpuIo::values);
        if (a_.op == Op::Lp) return a_.sent(x, y, dy);

        // Only a cell that equals the maximum looks through the window for its rivals.
        const auto ties_are = [&](Ties ties) { return io_.constants.ties == static_cast<int>(ties); };
        Taps taps = taps_of(loop, output);
        taps.counts[2] =
            planes_.keep(loop, select(!ties_are(Ties::All) && planes_.any(is_winner(x, y)), taps.counts[2], 0));
        const Expr is_rival = is_winner(planes_.load(taps.loop, inputs, taps.cell), y) &&
                              (!ties_are(Ties::First) || io_.position(taps.tap) < position);
        const Expr rivals =
            planes_.reduce(loop, taps.loop, taps.counts, {Reducer::Sum, Halide::Int(32), {}}, cast<int>(is_rival))
                .value;
        return a_.sent(x, y,
                       select(ties_are(Ties::Split), dy / cast(a_.type, max(rivals, 1)),
                              ties_are(Ties::First) && rivals > 0, a_.nothing(), dy));
    }

    GpuIo &io_;
    const gpu::Arithmetic &a_;
    GpuPlanes planes_;
};

}  // namespace

void pool_windows(GpuIo &io) {
    declare_pooled(io);
    WindowPooling windows(io);
    is_backward(io.variant.pass) ? windows.backward() : windows.forward();
}

void pool_in_teams(GpuIo &io) {
    declare_pooled(io);
    const GpuParameters<Expr> &p = io.p;
    const Expr is_global = io.is(GpuGeometry::Global);
    const auto locate = [&](const Expr &task) { return io.locate(task, 1, is_global, std::identity()); };
    gpu::GlobalPooling pooling{.source = {},
                               .saved = {Halide::Int(32), 1},
                               .x = {},
                               .y = {},
                               .result = io.result,
                               .arithmetic = io.arithmetic,
                               .cells = {p.axes[0].kernel.value * p.axes[1].kernel.value * p.axes[2].kernel.value},
                               .columns = GpuIo::divider(p.channels),
                               .divisor = [&](const Expr &task) { return io.divisor(locate(task).cell); },
                               .threads = gpu_block_threads,
                               .unroll = gpu_reduce_unroll};
    if (io.variant.pass == Pass::BackwardFromXY) {
        pooling.source = io.flat_input(POOLTUNE_GPU_SOURCE, &GpuIo::values);
        pooling.x = io.flat_input(POOLTUNE_GPU_X, &GpuIo::values);
        pooling.y = io.flat_input(POOLTUNE_GPU_Y, &GpuIo::values);
    } else {
        const GpuTensor x = io.input(POOLTUNE_GPU_SOURCE, &GpuIo::values, p.inputs);
        pooling.source = x.buffer;
        pooling.tap = [&, x](const Expr &task, const Expr &position) {
            const GpuPlace place = locate(task);
            const GpuPoint tap = io.tap(position, is_global);
            const Expr is_adaptive = io.is(GpuGeometry::Adaptive);
            GpuPoint cell;
            Expr is_real = cast<bool>(1);
            for (int axis = 0; axis < max_rank; axis++) {
                const Expr is_inside = !is_adaptive || tap[axis] < io.taps(axis, place.cell[axis]);
                cell[axis] =
                    select(is_global, tap[axis], io.cell(axis, place.cell[axis], select(is_inside, tap[axis], 0)));
                is_real = is_real && is_inside;
            }
            return gpu::GlobalPooling::Tap{x(place.item * p.inputs.item + place.channel, cell), is_real};
        };
    }
    gpu::reduce(pooling, {p.team_size_bits, p.team_spacing_bits}, p.tasks);
}

}  // namespace pooltune::internal::general
