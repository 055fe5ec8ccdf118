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
        for (const Pass pass : resolve(request).kernel_passes()) {
            if (limits.dtypes.size() > 1 || pass == Pass::BackwardFromXY) {
                expect_right_briefly(request, pass, seed);
            } else {
                expect_right(request, pass, seed);
            }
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

RequestLimits of_every_kind(RequestLimits limits) {
    limits.ops = pooling_ops;
    limits.dtypes = all_dtypes;
    limits.ties = all_ties;
    limits.adaptive = true;
    return limits;
}

TEST(GeneralRandom, SmallLayersOfEveryKind) {
    check_seeds(3000, 700, of_every_kind({.elements = 2000, .taps = 300}));
}

TEST(GeneralRandom, FewChannelsOfEveryKind) {
    check_seeds(4000, 100, of_every_kind({.elements = 30000, .taps = 60, .channels = 4}));
}

TEST(GeneralRandom, LargerLayersOfEveryKind) {
    check_seeds(5000, 80, of_every_kind({.elements = 40000, .taps = 300, .channels = 300}));
}

}  // namespace
}  // namespace pooltune::internal
