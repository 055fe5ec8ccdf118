#include "tests/general/check.h"

#include <gtest/gtest.h>

#include "measure/verify.h"
#include "runtime/kernel.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {

void expect_right_everywhere(const Request &request, uint64_t seed) {
    for (const Pass pass : all_passes) {
        if (kernel_pass(request.op, pass) != pass) continue;
        Verifier verifier(request, pass, seed);
        for (const Target target : all_targets) {
            if (target > host_target()) continue;
            EXPECT_EQ(verifier.check(make_context(1, target), make_context(3, target)), "")
                << name(pass) << " on " << name(target) << " of " << describe_request(request) << "\n"
                << general_form(request, pass);
        }
    }
}

std::string general_form(const Request &request, Pass pass) {
    return make_general_kernel(make_view(resolve(request)), pass, host_target())->describe();
}

}  // namespace pooltune::internal
