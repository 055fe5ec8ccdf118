// Random geometry and random schedules against the reference. POOLTUNE_FIRST_SEED and POOLTUNE_SEEDS widen the run.
#include <gtest/gtest.h>

#include "measure/verify.h"
#include "schedules/space.h"
#include "tests/support/lone_nan.h"
#include "tests/support/random_request.h"
#include "tests/tuned/built_kernel.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

void expect_right(const Request &request, const KernelSpec &spec, const Schedule &schedule) {
    SCOPED_TRACE(describe_case(request, spec, schedule));
    const BuiltKernel kernel(request, spec, schedule);
    EXPECT_EQ(Verifier(request, spec.pass).check(kernel.context(1), kernel.context(3), true), "");
    const bool is_small = resolve(request).input_elements() <= 1500;
    if (is_small && launch(spec, schedule).has_twin) {
        EXPECT_EQ(check_lone_nans(kernel.context(1), request, spec.pass), "");
    }
}

class RandomSchedule : public testing::TestWithParam<int> {};

TEST_P(RandomSchedule, MatchesTheReference) {
    std::mt19937 random(GetParam());
    Request request;
    KernelSpec spec;
    Schedule schedule;
    while (schedule.algorithm == Algorithm::General) {
        // Every other case has few channels, which leaves room for rows long enough to be cut into tiles.
        RequestLimits limits = GetParam() % 2 == 0 ? RequestLimits{} : RequestLimits{.elements = 40000, .channels = 3};
        if (GetParam() % 4 >= 2) {  // The other half stay with f32 max and avg, which have the most forms.
            limits.ops = pooling_ops;
            limits.dtypes = all_dtypes;
            limits.ties = all_ties;
            limits.adaptive = true;
        }
        request = random_request(random(), limits);
        spec = random_spec(request, random);
        schedule = random_schedule(Space(spec), random);
    }
    expect_right(request, spec, schedule);
}

int64_t up_to(int64_t most, std::mt19937 &random) {
    return 1 + static_cast<int64_t>(random() % most);
}

// It has no spatial axes yet.
Request random_layer(std::mt19937 &random) {
    return {.op = random() % 2 == 0 ? Op::Max : Op::Avg,
            .dtype = random() % 2 == 0 ? DataType::F32 : all_dtypes[random() % all_dtypes.size()],
            .layout = random() % 2 == 0 ? first : last,
            .shape = {up_to(2, random), up_to(random() % 2 == 0 ? 5 : 70, random)}};
}

// Few, large windows, as pyramid pooling has. The draws above seldom make them.
class RandomPyramid : public testing::TestWithParam<int> {};

TEST_P(RandomPyramid, MatchesTheReference) {
    std::mt19937 random(GetParam());
    for (;;) {
        Request request = random_layer(random);
        const int64_t rank = up_to(3, random);
        for (int64_t axis = 1; axis <= rank; axis++) {
            request.output_size.push_back(up_to(7, random));
            request.shape.push_back(request.output_size.back() +
                                    up_to(axis == rank ? 150 / rank : 60 / rank / rank, random));
        }
        const KernelSpec spec = random_spec(request, random);
        const Schedule schedule = random_schedule(Space(spec), random);
        if (schedule.algorithm == (is_backward(spec.pass) ? Algorithm::Separable : Algorithm::Reduce))
            return expect_right(request, spec, schedule);
    }
}

// Large sliding windows, which may overlap or leave gaps.
class RandomLargeWindows : public testing::TestWithParam<int> {};

TEST_P(RandomLargeWindows, MatchesTheReference) {
    std::mt19937 random(GetParam());
    for (;;) {
        Request request = random_layer(random);
        const int64_t rank = up_to(3, random);
        for (int64_t axis = 1; axis <= rank; axis++) {
            const int64_t kernel = up_to(axis == rank ? 72 / rank : 24 / rank / rank, random);
            const int64_t stride = kernel / 2 + up_to(kernel, random);
            request.kernel.push_back(kernel);
            request.stride.push_back(stride);
            request.shape.push_back(kernel - 1 + up_to((7 - rank) * stride, random));
        }
        if (!is_integer(request.dtype) && random() % 3 == 0) {
            request.op = Op::Lp;
            request.p = 1 + 0.5 * static_cast<double>(random() % 5);
        }
        const KernelSpec spec = random_spec(request, random);
        if (is_backward(spec.pass)) continue;
        const Schedule schedule = random_schedule(Space(spec), random);
        if (schedule.algorithm == Algorithm::Reduce) return expect_right(request, spec, schedule);
    }
}

const int first_seed = from_environment("POOLTUNE_FIRST_SEED", 0);
const int seeds = from_environment("POOLTUNE_SEEDS", 200);
INSTANTIATE_TEST_SUITE_P(Seeds, RandomSchedule, testing::Range(first_seed, first_seed + seeds));
INSTANTIATE_TEST_SUITE_P(Seeds, RandomPyramid, testing::Range(first_seed, first_seed + seeds / 8));
INSTANTIATE_TEST_SUITE_P(Seeds, RandomLargeWindows, testing::Range(first_seed, first_seed + seeds / 16));

}  // namespace
}  // namespace pooltune::internal
