#include "generators/gpu/lowering.h"

#include "generators/gpu/devices.h"
#include "generators/gpu/indexing.h"
#include "generators/gpu/launch_record.h"
#include "problem/text.h"
#include "schedules/gpu/schedules.h"

namespace pooltune::internal::gpu {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

Expr offset_of(int role) {
    return Variable::make(Halide::Int(64), concat("offset", role));
}

class LastPass : public IRMutator {
public:
    LastPass(const TensorUses &tensors, const Choices &choices, const Halide::Target &target)
        : choices_(choices), target_(target) {
        for (const auto &[name, use] : tensors) {
            offsets_[name] = offset_of(use.role);
            if (choices.formats.contains(use.role)) formats_[name] = choices.formats.at(use.role);
        }
    }

    using IRMutator::mutate;
    Stmt mutate(const Stmt &code) override {
        const bool cuda = target_.has_feature(Halide::Target::CUDA);
        const Stmt chosen = hide_constants(apply_formats(apply_loop_counts(code), formats_, choices_.dense, target_),
                                           choices_.constants, cuda);
        return cuda ? adapt_to_cuda(chosen) : adapt_to_opencl(chosen, offsets_);
    }

private:
    const Choices &choices_;
    Halide::Target target_;
    std::map<std::string, Expr> offsets_;
    std::map<std::string, std::vector<Format>> formats_;
};

TensorUses find_tensors(Halide::Pipeline &pipeline, std::vector<Halide::Argument> &inputs, bool cuda) {
    TensorUses tensors;
    // OpenCL's vector loads need no more alignment than their elements.
    const auto add = [&](const Halide::Parameter &tensor, int role) {
        const bool is_wide = cuda && tensor.host_alignment() > tensor.type().bytes();
        tensors[tensor.name()] = {role, is_wide ? std::min(tensor.host_alignment(), widest_access_bytes) : 1};
    };
    const auto start_at_zero = [](Halide::Parameter tensor) {
        for (int i = 0; i < tensor.dimensions(); i++) tensor.set_min_constraint(i, 0);
    };
    const Halide::Func result = pipeline.outputs()[0];
    for (const InferredArgument &input : infer_arguments(Stmt(), {result.function()})) {
        inputs.push_back(input.arg);
        if (!input.arg.is_buffer()) continue;
        add(input.param, static_cast<int>(std::ranges::find(tensor_names, input.arg.name) - tensor_names.begin()));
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
                    const std::string &symbol, const Choices &choices) {
    const bool cuda = target.has_feature(Halide::Target::CUDA);
    std::vector<Halide::Argument> inputs;
    const TensorUses tensors = find_tensors(pipeline, inputs, cuda);
    LastPass last(tensors, choices, target);
    pipeline.add_custom_lowering_pass(&last, nullptr);
    const Halide::Module module = pipeline.compile_to_module(
        inputs, symbol, cuda ? target : target.with_feature(Halide::Target::CLDoubles), Halide::LinkageType::External);
    pipeline.clear_custom_lowering_passes();
    const LaunchRecord record(module.functions().back().body);

    const Halide::Buffer<> text = module.get_device_code_buffer();
    std::string code = static_cast<const char *>(text.data());
    if (!choices.constants.empty()) code = mark_constants(code);
    code = cuda ? finish_ptx(code, record.threads(0) * record.threads(1) * record.threads(2)) : finish_opencl(code);

    std::vector<Expr> parameters;
    parameters.reserve(POOLTUNE_GPU_TENSORS + scalars.size());
    for (int role = 0; role < POOLTUNE_GPU_TENSORS; role++) parameters.push_back(offset_of(role));
    for (const std::string &name : scalars) {
        const auto input = std::ranges::find(inputs, name, &Halide::Argument::name);
        parameters.push_back(Variable::make(input == inputs.end() ? Halide::Int(32) : input->type, name));
    }
    Halide::Module host(symbol, target.without_feature(cuda ? Halide::Target::CUDA : Halide::Target::OpenCL));
    host.set_any_strict_float(true);
    host.append(record.function(symbol, parameters, tensors, code, cuda ? unused_shared_bytes : 0));
    return {host, code, module.get_conceptual_stmt()};
}

}  // namespace pooltune::internal::gpu
