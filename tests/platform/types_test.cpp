// A runtime that is trimmed to one type must lose nothing that the type uses. Here the general kernels' driver gets a
// table of stand-ins in place of the runtime's own, so it can plan but not run.
#include <gtest/gtest.h>

#include "generators/general/list.h"
#include "generators/general/sweep_list.h"
#include "runtime/general/compiled.h"
#include "runtime/kernel.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

std::vector<general::EntryPoint> table;

void never_called() {}

// For one type, or for all.
void fill_table(Target target, std::optional<DataType> type) {
    using namespace general;
    table.clear();
    const auto add = [&](const auto &variant, bool exists) {
        table.push_back(exists && (!type || serves(variant, *type)) ? never_called : nullptr);
    };
    for (const Variant &variant : variants) {
        for (const Shape shape : shapes(variant, target)) add(variant, shape.lanes > 0);
    }
    for (const SweepVariant &sweep : sweep_variants(target)) add(sweep, true);
}

TEST(TrimmedTypes, LeaveEveryPlanAsItWas) {
    for (int seed = 0; seed < 600; seed++) {
        RequestLimits limits{.elements = seed % 2 == 0 ? 2000 : 400000, .taps = seed % 3 == 0 ? 2000 : 30};
        limits.ops = pooling_ops;
        limits.dtypes = all_dtypes;
        limits.ties = all_ties;
        limits.adaptive = true;
        const Request request = random_request(seed, limits);
        const Problem problem = resolve(request);
        const Target target =
            std::array{Target::Arm64, Target::X86_64, Target::X86_64_V3, Target::X86_64_V4}[seed / 6 % 4];
        for (const Pass pass : problem.kernel_passes()) {
            SCOPED_TRACE(testing::Message()
                         << name(pass) << " on " << name(target) << ": " << describe_request(request));
            const auto planned = [&](std::optional<DataType> type) {
                fill_table(target, type);
                return make_general_kernel(make_view(problem, pass), pass, target)->describe();
            };
            ASSERT_EQ(planned(request.dtype), planned(std::nullopt));
        }
    }
}

}  // namespace

const general::EntryPoint *general::entry_points(Target /*target*/) {
    return table.data();
}

}  // namespace pooltune::internal
