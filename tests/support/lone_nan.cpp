#include "tests/support/lone_nan.h"

#include <cmath>
#include <utility>

#include "measure/patterns.h"
#include "measure/reference.h"
#include "measure/samples.h"
#include "problem/text.h"

namespace pooltune::internal {

std::string check_lone_nans(const pooltune::Context &context, const Request &request, Pass pass) {
    const Problem problem = resolve(request);
    const pooltune::Plan plan = plan_pass(context, request, pass);
    std::vector<float> x(problem.input_elements());
    std::vector<float> y(problem.output_elements());
    std::vector<std::byte> saved(operand_bytes(problem, pass).saved);
    fill_pattern(x, Pattern::Ties, problem, 1);
    for (size_t cell = 0; cell < x.size(); cell++) {
        const float number = std::exchange(x[cell], cell % 2 == 0 ? NAN : -NAN);
        run_pass(plan, pass, {std::as_writable_bytes(std::span(x)), std::as_writable_bytes(std::span(y)), saved});
        const Expected expected = reference_forward(problem, x);
        if (const int64_t wrong = first_wrong(expected, y); wrong >= 0) {
            return concat("with NaN in element ", cell, ", output ", wrong, " is ", y[wrong]);
        }
        if (!saved.empty() && saved != pack_positions(problem, expected.positions)) {
            return concat("with NaN in element ", cell, ", a position is wrong");
        }
        x[cell] = number;
    }
    return "";
}

}  // namespace pooltune::internal
