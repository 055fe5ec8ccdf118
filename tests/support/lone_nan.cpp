#include "tests/support/lone_nan.h"

#include "measure/patterns.h"
#include "measure/reference.h"
#include "measure/samples.h"
#include "problem/text.h"

namespace pooltune::internal {

std::string check_lone_nans(const pooltune::Context &context, const Request &request, Pass pass) {
    const Problem problem = resolve(request);
    const pooltune::Plan plan = plan_pass(context, request, pass);
    const OperandBytes bytes = operand_bytes(problem, pass);
    std::vector<std::byte> numbers(bytes.source), y(bytes.result), saved(bytes.saved);
    fill_pattern(numbers, Pattern::Ties, problem, 1);
    for (int64_t cell = 0; cell < problem.input_elements(); cell++) {
        std::vector<std::byte> x = numbers;
        with_format(problem.dtype,
                    [&](auto f) { f.store(x.data(), cell, f.quiet_nan | (cell % 2 == 0 ? 0 : f.sign)); });
        run_pass(plan, pass, {x, y, saved});
        const Expected expected = reference_forward(problem, x);
        if (const int64_t wrong = first_wrong(expected, y); wrong >= 0) {
            return concat("with NaN in element ", cell, ", output ", wrong, " is ",
                          show_element(problem.dtype, y, wrong));
        }
        if (!saved.empty() && saved != pack_positions(problem, expected.positions)) {
            return concat("with NaN in element ", cell, ", a position is wrong");
        }
    }
    return "";
}

}  // namespace pooltune::internal
