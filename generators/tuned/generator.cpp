#include "generators/tuned/generator.h"

#include "generators/target.h"
#include "generators/tuned/kernel_io.h"

namespace pooltune::internal {
namespace {

class Pool : public Halide::Generator<Pool> {
public:
    KernelIo io;

    void configure() {
        std::vector<Halide::Type> results{Halide::Float(32)};
        if (io.spec.pass == Pass::ForwardTraining) results.push_back(io.saved_type());
        source_ = add_input<Buffer<>>("source", Halide::Float(32), 1);
        saved_ = add_input<Buffer<>>("saved", io.saved_type(), 1);
        items_ = add_input<int32_t>("items");
        part_begin_ = add_input<int32_t>("part_begin");
        part_end_ = add_input<int32_t>("part_end");
        result_ = add_output<Buffer<>>("result", results, 1);
    }

    void generate() {
        io.source = *source_;
        io.saved = *saved_;
        io.items = *items_;
        io.part_begin = *part_begin_;
        io.part_end = *part_end_;
        io.result = *result_;
        // A call fills only its own parts, so the form writes them as an update of an undefined result.
        std::vector<Expr> undefined;
        for (const Halide::Type &type : io.result.types()) undefined.push_back(Halide::undef(type));
        io.result(Var("index")) = Tuple(undefined);
        form()(io);
    }

private:
    auto form() const -> void (*)(const KernelIo &) {
        switch (io.schedule.algorithm) {
            case Algorithm::Scatter: return scatter_winners;
            case Algorithm::Reduce: return reduce_globally;
            case Algorithm::Broadcast: return broadcast_gradient;
            default:
                return io.spec.view.op == Op::Max && io.spec.pass == Pass::Backward ? gather_winners : pool_by_axes;
        }
    }

    Input<Buffer<>> *source_ = nullptr, *saved_ = nullptr;
    Input<int32_t> *items_ = nullptr, *part_begin_ = nullptr, *part_end_ = nullptr;
    Output<Buffer<>> *result_ = nullptr;
};

}  // namespace

Partial KernelIo::enter(const Halide::Expr &value) const {
    if (reducer() == Reducer::Argmax) return {value, Halide::cast(position_type(), 0)};
    return reducer() == Reducer::KeyMax ? to_key(value) : value;
}

Halide::Tuple KernelIo::leave(const Partial &partial) const {
    if (reducer() == Reducer::Argmax) return {partial.value, Halide::cast(saved_type(), partial.position)};
    return Halide::Tuple(reducer() == Reducer::KeyMax ? from_key(partial.value) : partial.value);
}

// Func::prefetch fetches a tile's whole footprint in a rolled loop, halo included, and was slower than none.
Halide::Expr KernelIo::prefetching(const Halide::Expr &value, const Halide::OutputImageParam &tensor,
                                   const Halide::Expr &index) const {
    using Halide::Internal::Call;
    if (schedule.prefetch == 0) return value;
    const Halide::Expr base = Halide::Internal::Variable::make(Halide::Handle(), tensor.name(), tensor.parameter());
    const Halide::Expr ahead = index + schedule.prefetch / tensor.type().bytes();
    const Halide::Expr hint = Call::make(tensor.type(), Call::prefetch, {base, ahead, 1, 1}, Call::Intrinsic);
    return Call::make(value.type(), Call::return_second, {hint, value}, Call::PureIntrinsic);
}

Halide::Module generate_kernel(const KernelSpec &spec, const Schedule &schedule, const std::string &symbol) {
    const auto pool = Halide::GeneratorContext(halide_target(spec.target)).create<Pool>();
    pool->io.spec = spec;
    pool->io.schedule = schedule;
    Halide::Module module = pool->build_module(symbol);
    for (auto &function : module.functions()) function.linkage = Halide::LinkageType::External;  // No metadata.
    return module;
}

}  // namespace pooltune::internal
