#include "generators/gpu/lowering.h"

#include <set>

#include "generators/gpu/launch_record.h"
#include "generators/reducer.h"
#include "problem/text.h"
#include "schedules/gpu/schedules.h"

namespace pooltune::internal::gpu {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

Expr offset_of(int role) {
    return Variable::make(Halide::Int(64), concat("offset", role));
}

// Moves accesses by an offset that depends on the array.
class Displace : public IRMutator {
protected:
    using IRMutator::visit;

    // In elements, or undefined.
    virtual Expr offset(const std::string &array, Halide::Type type) const = 0;

    Expr visit(const Load *op) override {
        const auto [index, alignment] = moved(mutate(op->index), op->alignment, offset(op->name, op->type));
        return Load::make(op->type, op->name, index, op->image, op->param, mutate(op->predicate), alignment);
    }

    Stmt visit(const Store *op) override {
        const auto [index, alignment] = moved(mutate(op->index), op->alignment, offset(op->name, op->value.type()));
        return Store::make(op->name, mutate(op->value), index, op->param, mutate(op->predicate), alignment);
    }

private:
    static std::pair<Expr, ModulusRemainder> moved(const Expr &index, ModulusRemainder alignment, const Expr &by) {
        if (!by.defined()) return {index, alignment};
        const auto wide = [&](const Expr &e) { return Halide::cast(by.type().with_lanes(e.type().lanes()), e); };
        const Ramp *ramp = index.as<Ramp>();
        return {ramp != nullptr ? Ramp::make(wide(ramp->base) + by, wide(ramp->stride), ramp->lanes) : wide(index) + by,
                alignment + modulus_remainder(by)};
    }
};

// Halide addresses shared memory from 0, but since compute capability 8.0 a block's first KiB is the system's. An
// extra KiB, and addresses a KiB further on, stay inside the kernel's own part whether that starts at 0 or after it.
class AdaptToCuda : public Displace {
    using Displace::visit;

    Stmt visit(const Allocate *op) override {
        if (op->memory_type == Halide::MemoryType::GPUShared) shared_.insert(op->name);
        return IRMutator::visit(op);
    }

    Expr offset(const std::string &array, Halide::Type type) const override {
        return shared_.contains(array) ? Expr(static_cast<int>(unused_shared_bytes / type.bytes())) : Expr();
    }

    std::set<std::string> shared_;
};

class AdaptToOpenCl : public Displace {
public:
    explicit AdaptToOpenCl(const TensorUses &tensors) : tensors_(tensors) {}

private:
    using Displace::visit;

    Expr offset(const std::string &array, Halide::Type /*type*/) const override {
        const auto tensor = tensors_.find(array);
        return tensor == tensors_.end() ? Expr() : offset_of(tensor->second.role);
    }

    // OpenCL's max() is undefined for NaN and infinity, and its fmax() drops NaN.
    Expr visit(const Call *op) override {
        if (op->is_intrinsic(Call::strict_max)) throw std::logic_error("GPU kernels need gpu_reducer_for()");
        if (op->name != gpu_max) return IRMutator::visit(op);
        const std::string first = unique_name('a'), second = unique_name('b');
        const Expr a = Variable::make(op->type, first), b = Variable::make(op->type, second);
        return Let::make(first, mutate(op->args[0]),
                         Let::make(second, mutate(op->args[1]), select(strict_float(b < a) || is_nan(a), a, b)));
    }

    const TensorUses &tensors_;
};

TensorUses find_tensors(Halide::Pipeline &pipeline, std::vector<Halide::Argument> &inputs, bool cuda) {
    TensorUses tensors;
    // OpenCL's vector loads need no more alignment than their elements.
    const auto add = [&](const Halide::Parameter &tensor, int role) {
        tensors[tensor.name()] = {role, cuda ? tensor.host_alignment() : tensor.type().bytes()};
    };
    const auto start_at_zero = [](Halide::Parameter tensor) {
        for (int i = 0; i < tensor.dimensions(); i++) tensor.set_min_constraint(i, 0);
    };
    const Halide::Func result = pipeline.outputs()[0];
    for (const InferredArgument &input : infer_arguments(Stmt(), {result.function()})) {
        inputs.push_back(input.arg);
        if (!input.arg.is_buffer()) continue;
        add(input.param, input.arg.name == "source" ? POOLTUNE_GPU_SOURCE : POOLTUNE_GPU_SAVED);
        start_at_zero(input.param);
    }
    const std::vector<Halide::OutputImageParam> outputs = result.output_buffers();
    add(outputs[0].parameter(), POOLTUNE_GPU_RESULT);
    start_at_zero(outputs[0].parameter());  // Halide gives the second the same bounds.
    if (outputs.size() > 1) add(outputs[1].parameter(), POOLTUNE_GPU_SAVED);
    return tensors;
}

}  // namespace

LoweredKernel lower(Halide::Pipeline pipeline, const Halide::Target &target, const std::vector<std::string> &scalars,
                    const std::string &symbol) {
    const bool cuda = target.has_feature(Halide::Target::CUDA);
    std::vector<Halide::Argument> inputs;
    const TensorUses tensors = find_tensors(pipeline, inputs, cuda);
    AdaptToCuda for_cuda;
    AdaptToOpenCl for_opencl(tensors);
    pipeline.add_custom_lowering_pass(cuda ? static_cast<IRMutator *>(&for_cuda) : &for_opencl, nullptr);
    const Halide::Module module = pipeline.compile_to_module(inputs, symbol, target, Halide::LinkageType::External);
    pipeline.clear_custom_lowering_passes();
    const LaunchRecord record(module.functions().back().body);

    const Halide::Buffer<> text = module.get_device_code_buffer();
    std::string code = static_cast<const char *>(text.data());
    // The driver must not give a large block more registers than it can launch with. Told only the block's size, it
    // would also spill in order to fit more blocks.
    const int threads = record.threads(0) * record.threads(1) * record.threads(2);
    if (cuda && threads > small_block_threads) {
        code.insert(code.find("\n{", code.find(".entry")),
                    concat("\n.maxntid ", threads, "\n.minnctapersm ", max_block_threads / threads));
    }

    std::vector<Expr> parameters;
    parameters.reserve(POOLTUNE_GPU_TENSORS + scalars.size());
    for (int role = 0; role < POOLTUNE_GPU_TENSORS; role++) parameters.push_back(offset_of(role));
    for (const std::string &name : scalars) parameters.push_back(Variable::make(Halide::Int(32), name));
    Halide::Module host(symbol, target.without_feature(cuda ? Halide::Target::CUDA : Halide::Target::OpenCL));
    host.set_any_strict_float(true);
    host.append(record.function(symbol, parameters, tensors, code, cuda ? unused_shared_bytes : 0));
    return {host, code, module.get_conceptual_stmt()};
}

}  // namespace pooltune::internal::gpu
