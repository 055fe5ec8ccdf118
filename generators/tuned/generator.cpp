#include "generators/tuned/generator.h"

#include "generators/element.h"
#include "generators/gpu/forms.h"
#include "generators/target.h"
#include "generators/tuned/kernel_io.h"
#include "generators/tuned/masks.h"
#include "generators/tuned/promote.h"

#include "problem/kernel_abi.h"
#include "problem/text.h"
#include "schedules/rules.h"
#include "schedules/tiling.h"

namespace pooltune::internal {
namespace {

class Pool : public Halide::Generator<Pool> {
public:
    using Generator::build_pipeline;

    KernelIo io;

    void configure() {
        std::vector<Halide::Type> results{stored_type(io.spec.view.dtype)};
        if (io.spec.pass == Pass::ForwardTraining) results.push_back(io.saved_type());
        source_ = add_input<Buffer<>>("source", results[0], 1);
        saved_ = add_input<Buffer<>>("saved", io.saved_type(), 1);
        x_ = add_input<Buffer<>>("forward_x", results[0], 1);
        y_ = add_input<Buffer<>>("forward_y", results[0], 1);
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
        io.x = *x_;
        io.y = *y_;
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
            case Algorithm::Reduce: return reduce_windows;
            case Algorithm::Broadcast: return broadcast_gradient;
            default:
                if (reads_xy(io.spec.view.op, io.spec.pass)) return gather_from_xy;
                return sends_by_tap(io.spec) ? gather_winners : pool_by_axes;
        }
    }

    Input<Buffer<>> *source_ = nullptr, *saved_ = nullptr, *x_ = nullptr, *y_ = nullptr;
    Input<int32_t> *items_ = nullptr, *part_begin_ = nullptr, *part_end_ = nullptr;
    std::array<std::vector<Input<int32_t> *>, max_rank> sizes_;
    Output<Buffer<>> *result_ = nullptr;
};

// Halide sizes an array by the bounds that it can prove, and a frame that is too large would jump the stack's guard.
class StackCheck : public Halide::Internal::IRVisitor {
    using IRVisitor::visit;

    void visit(const Halide::Internal::Allocate *op) override {
        const int64_t size = int64_t{op->constant_allocation_size()} * op->type.bytes();
        const Halide::Internal::ScopedValue nested(bytes_, bytes_ + size);
        if (size == 0 || bytes_ > max_frame_bytes) throw std::logic_error(concat(op->name, " needs too much stack"));
        IRVisitor::visit(op);
    }

    int64_t bytes_ = 0;
};

std::unique_ptr<Pool> make_pool(const KernelSpec &spec, const Schedule &schedule) {
    auto pool = Halide::GeneratorContext(halide_target(spec.target)).create<Pool>();
    pool->io.spec = spec;
    pool->io.schedule = schedule;
    return pool;
}

}  // namespace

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
        StackCheck check;
        function.body.accept(&check);
    }
    return module;
}

gpu::LoweredKernel generate_gpu_kernel(const KernelSpec &spec, const Schedule &schedule, const std::string &symbol) {
    return gpu::lower(make_pool(spec, schedule)->build_pipeline(), halide_target(spec.target), {"items"}, symbol);
}

}  // namespace pooltune::internal
