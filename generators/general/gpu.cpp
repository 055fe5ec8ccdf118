// The general GPU kernels. They access single elements, so any pointer will do, and neighbouring threads have
// neighbouring results. A source has a dimension for each axis, so a window may span more than 32-bit indices do.
#include "generators/general/gpu.h"

#include "generators/gpu/global.h"
#include "generators/gpu/running.h"

namespace pooltune::internal::general {
namespace {

using gpu::below;
using Halide::cast;
using Halide::Expr;

using Axis = GpuAxis<Expr>;
using Point = std::array<Expr, max_rank>;

gpu::Divider divider(const GpuDivisor<Expr> &divisor) {
    return {divisor.value, divisor.multiplier, divisor.shift};
}

// How many multiples of `step` lie in [0, distance). The usual rounding up could overflow.
Expr steps_within(const Expr &distance, const GpuDivisor<Expr> &step) {
    return select(distance > 0, divider(step).quotient(distance - 1) + 1, 0);
}

struct Span {
    Expr first, count;
};

// Window::taps_on(), for an output that has a tap on those cells.
Span taps_on(const Axis &a, const Expr &output, const Expr &begin, const Expr &end) {
    const Expr start = output * a.stride - a.pad;
    const Expr first = steps_within(begin - start, a.dilation);
    return {first, min(divider(a.dilation).quotient(end - 1 - start) + 1, a.kernel) - first};
}

// The coarse steps at which some output may read `cell`.
Span readers_of(const Axis &a, const Expr &cell) {
    const Expr first = steps_within(cell + a.pad - a.fine_reach, a.coarse);
    return {first, min(divider(a.coarse).quotient(cell + a.pad) + 1, a.coarse_count) - first};
}

// What a thread does along one axis in one round of its loop.
struct Visit {
    Expr source;  // The coordinate to read, which is always inside the source.
    Expr tap;
    Expr hits;  // Whether that tap joins this cell and this output.
};

Visit visit_tap(const Axis &a, const Expr &output, const Expr &tap) {
    return {output * a.stride - a.pad + tap * a.dilation.value, tap, cast<bool>(1)};
}

Visit visit_reader(const Axis &a, const Expr &cell, const Expr &coarse, const Expr &undilated) {
    const Expr rest = cell + a.pad - coarse * a.coarse.value;
    const Expr fine = select(undilated, rest, divider(a.fine).quotient(rest));
    const Expr by_taps = !undilated && a.coarse_is_tap != 0;
    return {select(by_taps, fine, coarse), select(by_taps, coarse, fine), undilated || fine * a.fine.value == rest};
}

class GeneralGpu : public Halide::Generator<GeneralGpu> {
public:
    GpuVariant variant{};
    using Generator::build_pipeline;

    void configure() {
        const Halide::Type position = Halide::UInt(8 * std::max(variant.position_bytes, 1));
        std::vector<Halide::Type> results{Halide::Float(32)};
        if (variant.pass == Pass::ForwardTraining) results.push_back(position);
        const int dimensions = variant.form == GpuForm::Reduce ? 2 : 1 + max_rank;
        source_ = add_input<Buffer<>>("source", Halide::Float(32), dimensions);
        saved_ = add_input<Buffer<>>("saved", position, dimensions);
        p_.each([&](const std::string &name, Expr &) { scalars_[name] = add_input<int32_t>(name); });
        result_ = add_output<Buffer<>>("result", results, 1);
    }

    void generate() {
        p_.each([&](const std::string &name, Expr &field) { field = *scalars_[name]; });
        for (Input<Buffer<>> *tensor : {source_, saved_}) {
            for (int i = 1; i < tensor->dimensions(); i++) tensor->dim(i).set_stride(p_.axes[i - 1].pitch);
        }
        Func result = *result_;
        std::vector<Expr> undefined;
        for (const Halide::Type &type : result.types()) undefined.push_back(Halide::undef(type));
        result(Var("index")) = Tuple(undefined);
        variant.form == GpuForm::Reduce ? reduce() : pool_windows();
    }

private:
    void reduce() {
        const gpu::GlobalPooling pooling{.source = *source_,
                                         .saved = *saved_,
                                         .result = *result_,
                                         .op = variant.op,
                                         .pass = variant.pass,
                                         .cells = {p_.axes[0].length},
                                         .columns = divider(p_.channels),
                                         .share = Halide::reinterpret<float>(p_.share),
                                         .threads = gpu_block_threads,
                                         .unroll = gpu_reduce_unroll};
        gpu::reduce(pooling, {p_.team_size_bits, p_.team_spacing_bits}, p_.tasks);
    }

    // Holds numbers that a thread works out once. Halide would repeat their arithmetic at each use, and building and
    // loading the kernel would take several times as long.
    void keep(std::initializer_list<Expr *> numbers) {
        for (Expr *number : numbers) {
            Func kept("kept");
            kept(task_) = *number;
            kept.compute_at(each_thread_).store_in(MemoryType::Register);
            *number = kept(task_);
        }
    }

    void hold_planes(Func func) {
        func.compute_at(each_thread_).store_in(MemoryType::Register).bound(plane_, 0, gpu_planes).unroll(plane_);
    }

    // Of a task's first plane.
    struct Place {
        Point cell;
        Expr source, result;  // Indices: of its item's channel in the source, and of the result.
        Expr plane;
    };

    // Threads past the end compute some other result, and do not store it.
    Place locate() {
        const Expr task = min(task_, p_.tasks - 1);
        Expr rest = divider(p_.channels).quotient(task);
        keep({&rest});
        const Expr channel = task - rest * p_.channels.value;
        Place place;
        place.result = rest * p_.inner + channel;
        for (int axis = 0; axis < max_rank; axis++) {
            const Axis &a = p_.axes[axis];
            Expr above = divider(a.count).quotient(rest);
            keep({&above});
            place.cell[axis] = rest - above * a.count.value + a.first;
            keep({&place.cell[axis]});
            rest = above;
        }
        place.source = rest * p_.item_sources + channel;
        place.plane = select(p_.planes_are_channels != 0, channel, rest);
        keep({&place.source, &place.result, &place.plane});
        return place;
    }

    Expr has_plane(const Place &place, const Expr &plane) const {
        return below(place.plane + plane * p_.spacing, p_.planes);
    }

    // One over the divisor of the window at `output`.
    Expr share(const Point &output) const {
        Expr taps = 1;
        for (int axis = 0; axis < max_rank; axis++) {
            const Axis &a = p_.axes[axis];
            taps *= taps_on(a, output[axis], a.counted_begin, a.counted_end).count;
        }
        return select(p_.share == 0, 1.0f / cast<float>(taps), Halide::reinterpret<float>(p_.share));
    }

    // Forward joins a result's real taps. Backward adds up what the outputs that read it send.
    void pool_windows() {
        const bool backward = variant.pass == Pass::Backward;
        const Place place = locate();
        Func origin("origin");  // A plane past the end reads the first again.
        origin(plane_, task_) = place.source + select(has_plane(place, plane_), plane_ * p_.source_spacing, 0);

        RDom r({{0, p_.axes[0].kernel}, {0, p_.axes[1].kernel}, {0, p_.axes[2].kernel}});
        std::vector<Expr> at{gpu::element(origin(plane_, task_), 1, 0)};
        Expr hits = cast<bool>(1), position = 0, first_position = 0, radix = 1;
        Point sender;
        for (int axis = 0; axis < max_rank; axis++) {
            const Axis &a = p_.axes[axis];
            Span span = backward ? readers_of(a, place.cell[axis]) : taps_on(a, place.cell[axis], 0, a.length);
            keep({&span.first, &span.count});
            r.where(r[axis] < span.count);  // Halide makes this the loop's bound.
            const Expr step = span.first + r[axis];
            const Visit visit = backward ? visit_reader(a, place.cell[axis], step, p_.dilated == 0)
                                         : visit_tap(a, place.cell[axis], step);
            at.push_back(gpu::element(visit.source, 1, 0));
            sender[axis] = visit.source;
            hits = hits && visit.hits;
            position += visit.tap * radix;
            first_position += span.first * radix;
            radix *= a.kernel;
        }

        const gpu::Running running{gpu_reducer_for(variant.op, variant.pass), variant.long_sum};
        Func state("state"), finished("finished");
        Partial next((*source_)(at), running.reducer == Reducer::Argmax ? position : Expr());
        if (backward && variant.op == Op::Max) {
            next.value = select(hits && cast<int>((*saved_)(at)) == position, next.value, 0.0f);
        } else if (backward) {
            next.value = select(hits, next.value * share(sender), 0.0f);
        }
        state(plane_, task_) = running.start(first_position);
        state(plane_, task_) = running.absorb(state(plane_, task_), next);
        Partial all = running.result(state(plane_, task_));
        if (variant.op == Op::Avg && !backward) {
            Expr own_share = share(place.cell);
            keep({&own_share});
            all.value *= own_share;
        }
        if (all.position.defined()) all.position = cast(saved_->type(), all.position);
        finished(plane_, task_) = all.tuple();

        for (const Func &func : {origin, state, finished}) hold_planes(func);
        state.update().reorder(plane_, r[0], r[1], r[2]).unroll(plane_).never_partition_all();
        if (backward) {  // The usual cases get loops of their own, with no division in them.
            Halide::Stage undilated = state.update().specialize(p_.dilated == 0);
            if (variant.op == Op::Avg) undilated.specialize(p_.share == 0);
        }
        store(finished, place);
    }

    void store(const Func &finished, const Place &place) {
        RDom r({{0, 1}, {0, gpu_planes}, {0, gpu_block_threads}, {0, (p_.tasks - 1) / gpu_block_threads + 1}});
        const Expr task = r[3] * gpu_block_threads + r[2];
        const auto here = [&](const Expr &e) { return Halide::Internal::substitute(task_.name(), task, e); };
        r.where(below(task, p_.tasks));
        r.where(here(has_plane(place, r[1])));
        Func result = *result_;
        result(gpu::element(here(place.result) + r[1] * p_.result_spacing, 1, r[0])) = finished(r[1], task);
        gpu::store_from_threads(result, r, 1, 1, 2).gpu_blocks(r[3]);
        each_thread_.set({result, r[2]});
    }

    Input<Buffer<>> *source_ = nullptr, *saved_ = nullptr;
    Output<Buffer<>> *result_ = nullptr;
    std::map<std::string, Input<int32_t> *> scalars_;
    GpuParameters<Expr> p_;
    Var plane_{"plane"}, task_{"task"};
    LoopLevel each_thread_;
};

}  // namespace

gpu::LoweredKernel make_gpu_kernel(const Halide::GeneratorContext &context, const GpuVariant &variant,
                                   const std::string &symbol) {
    const auto generator = context.create<GeneralGpu>();
    generator->variant = variant;
    std::vector<std::string> scalars;
    GpuParameters<int>().each([&](const std::string &name, int) { scalars.push_back(name); });
    return gpu::lower(generator->build_pipeline(), context.target(), scalars, symbol);
}

}  // namespace pooltune::internal::general
