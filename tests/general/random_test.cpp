#include <gtest/gtest.h>

#include "tests/general/check.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

void check_seeds(uint64_t first, uint64_t count, const RequestLimits &limits) {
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
