#include "measure/public_api.h"

namespace pooltune::internal {

OperandBytes operand_bytes(const Problem &problem, Pass pass) {
    const size_t input = problem.input_elements() * element_bytes(problem.dtype);
    const size_t output = problem.output_elements() * element_bytes(problem.dtype);
    const size_t saved = uses_saved(problem.op, pass) ? problem.saved_bytes() : 0;
    if (reads_xy(problem.op, pass)) return {output, input, saved, input, output};
    return is_backward(pass) ? OperandBytes{output, input, saved} : OperandBytes{input, output, saved};
}

// The public enums number their values as the internal ones do.
pooltune::Problem public_problem(const Request &request) {
    return {.op = static_cast<pooltune::Op>(request.op),
            .shape = request.shape,
            .window = request.global ? pooltune::Window::Global : pooltune::Window::Sliding,
            .kernel = request.kernel,
            .stride = request.stride,
            .padding = request.pad_begin,
            .padding_end = request.pad_end.empty() ? std::vector<int64_t>{0} : request.pad_end,
            .padding_mode = static_cast<pooltune::PaddingMode>(request.padding),
            .dilation = request.dilation,
            .ceil_mode = request.ceil_mode,
            .divisor = static_cast<pooltune::Divisor>(request.divisor),
            .divisor_number = request.divisor_number,
            .layout = static_cast<pooltune::Layout>(request.layout),
            .dtype = static_cast<pooltune::DataType>(request.dtype),
            .output_size = request.output_size,
            .p = request.p,
            .ties = static_cast<pooltune::Ties>(request.ties),
            .zero_point = static_cast<int32_t>(request.zero_point),
            .indices = static_cast<pooltune::Indices>(request.indices),
            .index_type = static_cast<pooltune::IndexType>(request.index_type)};
}

pooltune::Pass public_pass(Pass pass) {
    return static_cast<pooltune::Pass>(1 << static_cast<int>(pass));
}

pooltune::Context make_context(int threads, Target target) {
    if (is_gpu(target)) return pooltune::Context({.threads = threads});
    return pooltune::Context({.threads = threads, .max_target = std::string(name(target)).c_str()});
}

pooltune::Plan plan_pass(const pooltune::Context &context, const Request &request, Pass pass, bool require_tuned,
                         Target target) {
    pooltune::Problem problem = public_problem(request);
    problem.passes = {public_pass(pass)};
    problem.require_tuned = require_tuned;
    if (is_gpu(target)) problem.device = target == Target::Cuda ? Device::Cuda : Device::OpenCl;
    return context.plan(problem);
}

void run_pass(const pooltune::Plan &plan, Pass pass, const Operands &operands, void *stream) {
    const bool back = is_backward(pass);
    const Call call{.x = (back ? operands.x : operands.source).data(),
                    .y = (back ? operands.y : operands.result).data(),
                    .dy = back ? operands.source.data() : nullptr,
                    .saved = operands.saved.data(),
                    .dx = back ? operands.result.data() : nullptr,
                    .stream = stream};
    switch (pass) {
        case Pass::Forward: return plan.forward(call);
        case Pass::ForwardTraining: return plan.forward_training(call);
        case Pass::Backward: return plan.backward(call);
        case Pass::BackwardFromXY: return plan.backward_from_xy(call);
    }
}

}  // namespace pooltune::internal
