#include "generators/tuned/generator.h"

#include "generators/gpu/forms.h"
#include "generators/target.h"
#include "generators/tuned/kernel_io.h"
#include "generators/tuned/masks.h"
#include "generators/tuned/promote.h"
#include "problem/kernel_abi.h"
#include "problem/text.h"
#include "schedules/tiling.h"

namespace pooltune::internal {
namespace {

class Pool : public Halide::Generator<Pool> {
public:
    using Generator::build_pipeline;

    KernelIo io;

    void configure() {
        std::vector<Halide::Type> results{Halide::Float(32)};
        if (io.spec.pass == Pass::ForwardTraining) results.push_back(io.saved_type());
        source_ = add_input<Buffer<>>("source", Halide::Float(32), 1);
        saved_ = add_input<Buffer<>>("saved", io.saved_type(), 1);
        items_ = add_input<int32_t>("items");
        part_begin_ = add_input<int32_t>("part_begin");
        part_end_ = add_input<int32_t>("part_end");
        for (int axis = 0; axis < max_rank && io.spec.view.varies(); axis++) {
            for (const char *field : {"length", "outputs", "pad_begin", "pad_end"}) {
                sizes_[axis].push_back(add_input<int32_t>(concat(field, axis)));
            }
        }
        result_ = add_output<Buffer<>>("result", results, 1);
    }

    void generate() {
        io.source = *source_;
        io.saved = *saved_;
        io.items = *items_;
        io.part_begin = *part_begin_;
        io.part_end = *part_end_;
        for (int axis = 0; axis < max_rank; axis++) io.axes[axis] = axis_when_run(axis);
        io.result = *result_;
        // A call fills only its own parts, so the form writes them as an update of an undefined result.
        std::vector<Expr> undefined;
        for (const Halide::Type &type : io.result.types()) undefined.push_back(Halide::undef(type));
        io.result(Var("index")) = Tuple(undefined);
        form()(io);
    }

private:
    Axis axis_when_run(int axis) const {
        const Window &w = io.spec.view.windows[axis];
        if (w.is_fixed()) return {constant(w.length), constant(w.outputs), constant(w.pad_begin), constant(w.pad_end)};
        const auto &given = sizes_[axis];
        return {*given[0], *given[1], w.varies == Varies::LengthAndPad ? Expr(*given[2]) : constant(w.pad_begin),
                *given[3]};
    }

    auto form() const -> void (*)(const KernelIo &) {
        if (is_gpu(io.spec.target)) return io.spec.view.is_global() ? gpu::pool_globally : gpu::pool_tiles;
        switch (io.schedule.algorithm) {
            case Algorithm::Scatter:
                return scatters_in_place(io.spec, io.schedule) ? scatter_in_place : scatter_winners;
            case Algorithm::Reduce: return reduce_globally;
            case Algorithm::Broadcast: return broadcast_gradient;
            default:
                return io.spec.view.op == Op::Max && io.spec.pass == Pass::Backward ? gather_winners : pool_by_axes;
        }
    }

    Input<Buffer<>> *source_ = nullptr, *saved_ = nullptr;
    Input<int32_t> *items_ = nullptr, *part_begin_ = nullptr, *part_end_ = nullptr;
    std::array<std::vector<Input<int32_t> *>, max_rank> sizes_;
    Output<Buffer<>> *result_ = nullptr;
};

std::unique_ptr<Pool> make_pool(const KernelSpec &spec, const Schedule &schedule) {
    auto pool = Halide::GeneratorContext(halide_target(spec.target)).create<Pool>();
    pool->io.spec = spec;
    pool->io.schedule = schedule;
    return pool;
}

}  // namespace

Halide::Expr KernelIo::nothing() const {
    const Halide::Expr value = identity(reducer_for(spec.view.op, spec.pass));
    return is_twin ? Halide::reinterpret<float>(Halide::reinterpret<int32_t>(value) + hidden_zero()) : value;
}

Partial KernelIo::enter(const Halide::Expr &value) const {
    if (has_position(reducer())) return {value, Halide::cast(position_type(), 0)};
    return reducer() == Reducer::KeyMax ? to_key(value) : value;
}

Halide::Tuple KernelIo::leave(const Partial &partial) const {
    if (has_position(reducer())) {
        // After a plain cast, LLVM narrows every select that made the position, and packs each one's mask to match.
        const bool packs = spec.target < Target::X86_64_V4 && saved_type().bits() == 8;
        const Halide::Expr narrow =
            packs ? Halide::saturating_cast<uint8_t>(Halide::saturating_cast<int16_t>(partial.position))
                  : Halide::cast(saved_type(), partial.position);
        return {partial.value, narrow};
    }
    return Halide::Tuple(reducer() == Reducer::KeyMax ? from_key(partial.value) : partial.value);
}

// Halide's own prefetch is non-temporal on x86. That keeps lines out of the L2 cache, and made kernels 2 to 3 times
// slower than no prefetch at all. So this calls LLVM's, which every Halide module already declares.
Halide::Expr KernelIo::prefetching(const Halide::Expr &value, const Halide::OutputImageParam &tensor,
                                   const Halide::Expr &index, const Halide::Expr &when) const {
    using Halide::Expr;
    using Halide::Internal::Call;
    if (schedule.prefetch == 0) return value;
    const auto then = [](const Expr &effect, const Expr &kept) {
        return Call::make(kept.type(), Call::return_second, {effect, kept}, Call::Intrinsic);
    };
    const Expr base = Halide::Internal::Variable::make(Halide::Handle(), tensor.name(), tensor.parameter());
    const Expr offset = Halide::cast<int64_t>(index) * tensor.type().bytes() + schedule.prefetch;
    const Expr address = Halide::reinterpret<uint64_t>(base) + Halide::cast<uint64_t>(offset);
    constexpr int for_reading = 0, into_all_levels = 3, as_data = 1;
    const Expr hint = Call::make(
        Halide::Int(32), "llvm.prefetch.p0",
        {Halide::reinterpret(Halide::Handle(), address), for_reading, into_all_levels, as_data}, Call::Extern);
    const Expr done = then(hint, 0);  // The hint has no value that could be spread over a vector's lanes.
    return then(Call::make(done.type(), Call::if_then_else, {when, done, 0}, Call::Intrinsic), value);
}

Halide::Module generate_kernel(const KernelSpec &spec, const Schedule &schedule, const std::string &symbol) {
    const auto pool = make_pool(spec, schedule);
    Halide::Module module = pool->build_module(symbol);
    if (launch(spec, schedule).has_twin) {
        const auto twin = make_pool(spec, schedule);
        twin->io.is_twin = true;
        module.append(twin->build_module(symbol + POOLTUNE_WITHOUT_NAN).functions().front());
    }
    for (auto &function : module.functions()) {
        function.linkage = Halide::LinkageType::External;  // No metadata.
        function.body = avoid_masks(promote_held(function.body), pool->io);
    }
    return module;
}

gpu::LoweredKernel generate_gpu_kernel(const KernelSpec &spec, const Schedule &schedule, const std::string &symbol) {
    return gpu::lower(make_pool(spec, schedule)->build_pipeline(), halide_target(spec.target), {"items"}, symbol);
}

}  // namespace pooltune::internal
