#include "measure/public_api.h"

namespace pooltune::internal {

OperandBytes operand_bytes(const Problem &problem, Pass pass) {
    const size_t input = problem.input_elements() * element_bytes(problem.dtype);
    const size_t output = problem.output_elements() * element_bytes(problem.dtype);
    const size_t saved = pass == Pass::Forward ? 0 : problem.saved_bytes();
    return pass == Pass::Backward ? OperandBytes{output, input, saved} : OperandBytes{input, output, saved};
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
            .dtype = static_cast<pooltune::DataType>(request.dtype)};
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
    std::byte *source = operands.source.data();
    std::byte *result = operands.result.data();
    switch (pass) {
        case Pass::Forward: return plan.forward({.x = source, .y = result, .stream = stream});
        case Pass::ForwardTraining:
            return plan.forward_training({.x = source, .y = result, .saved = operands.saved.data(), .stream = stream});
        case Pass::Backward:
            return plan.backward({.dy = source, .saved = operands.saved.data(), .dx = result, .stream = stream});
    }
}

}  // namespace pooltune::internal
