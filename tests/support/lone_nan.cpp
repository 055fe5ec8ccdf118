#include "tests/support/lone_nan.h"

#include "measure/patterns.h"
#include "measure/reference.h"
#include "measure/samples.h"
#include "problem/text.h"

namespace pooltune::internal {

namespace {

std::vector<std::byte> with_nan(const Problem &problem, std::vector<std::byte> tensor, int64_t element) {
    with_format(problem.dtype,
                [&](auto f) { f.store(tensor.data(), element, f.quiet_nan | (element % 2 == 0 ? 0 : f.sign)); });
    return tensor;
}

}  // namespace

std::string check_lone_nans(const pooltune::Context &context, const Request &request, Pass pass, int64_t runs) {
    const Problem problem = resolve(request);
    const pooltune::Plan plan = plan_pass(context, request, pass);
    const pooltune::Plan forward = plan_pass(context, request, Pass::Forward);
    const OperandBytes bytes = operand_bytes(problem, is_backward(pass) ? Pass::Forward : pass);
    std::vector<std::byte> numbers(bytes.source), dx(bytes.source), y(bytes.result), gradients(bytes.result),
        saved(bytes.saved);
    fill_pattern(numbers, Pattern::Ties, problem, 1);
    fill_pattern(gradients, Pattern::Negative, problem, 2);
    const int64_t cells = problem.input_elements();
    const int64_t places = cells + (is_backward(pass) ? problem.output_elements() : 0);
    const int64_t step = places / runs | 1;  // An odd one visits every lane.
    for (int64_t i = step / 2; i < places; i += step) {
        std::vector<std::byte> x = i < cells ? with_nan(problem, numbers, i) : numbers;
        std::vector<std::byte> dy = i < cells ? gradients : with_nan(problem, gradients, i - cells);
        run_pass(is_backward(pass) ? forward : plan, is_backward(pass) ? Pass::Forward : pass, {x, y, saved});
        if (is_backward(pass)) run_pass(plan, pass, {dy, dx, {}, x, y});
        const Expected expected =
            is_backward(pass) ? reference_backward_from_xy(problem, dy, x, y) : reference_forward(problem, x);
        const std::vector<std::byte> &results = is_backward(pass) ? dx : y;
        const std::string where = i < cells ? concat("with NaN in element ", i, " of x")
                                            : concat("with NaN in element ", i - cells, " of dy");
        if (const int64_t wrong = first_wrong(expected, results); wrong >= 0)
            return concat(where, ", result ", wrong, " is ", show_element(problem.dtype, results, wrong));
        if (!saved.empty() && saved != pack_positions(problem, expected.positions))
            return where + ", a position is wrong";
    }
    return "";
}

}  // namespace pooltune::internal
