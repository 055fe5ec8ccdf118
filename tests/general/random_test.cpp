// POOLTUNE_FIRST_SEED and POOLTUNE_SEEDS widen the runs.
#include <gtest/gtest.h>

#include "tests/general/check.h"
#include "tests/support/random_request.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

void check_seeds(uint64_t first, uint64_t count, const RequestLimits &limits) {
    first += from_environment("POOLTUNE_FIRST_SEED", 0);
    count = from_environment("POOLTUNE_SEEDS", static_cast<int>(count));
    for (uint64_t seed = first; seed < first + count && !testing::Test::HasFailure(); seed++) {
        SCOPED_TRACE(testing::Message() << "seed " << seed);
        const Request request = random_request(seed, limits);
        for (const Pass pass : all_passes) {
            if (kernel_pass(request.op, pass) == pass) expect_right(request, pass, seed);
        }
    }
}

TEST(GeneralRandom, SmallLayers) {
    check_seeds(0, 600, {.elements = 2000, .taps = 60});
}

TEST(GeneralRandom, FewChannels) {
    check_seeds(1000, 150, {.elements = 30000, .taps = 60, .channels = 4});
}

TEST(GeneralRandom, LargerLayers) {
    check_seeds(2000, 80, {.elements = 60000, .channels = 200});
}

}  // namespace
}  // namespace pooltune::internal
