// Kernels for sizes that vary: random geometry and schedules at random sizes, and which kernel a plan takes.
#include "problem/varying.h"

#include <gmock/gmock.h>

#include "measure/verify.h"
#include "schedules/space.h"
#include "tests/support/lone_nan.h"
#include "tests/support/random_request.h"
#include "tests/tuned/built_kernel.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

using testing::HasSubstr;

// Some of the spatial axes vary, with their lengths as the only example.
Request with_any(Request request, std::mt19937 &random) {
    const size_t rank = request.shape.size() - 2;
    const size_t mask = 1 + random() % ((size_t{1} << rank) - 1);
    std::vector<int64_t> &example = request.examples.emplace_back();
    for (size_t axis = 0; axis < rank; axis++) {
        if ((mask >> axis & 1) != 0) example.push_back(std::exchange(request.shape[2 + axis], any_length));
    }
    return request;
}

// Only sizes from the example up are sure to cover a tile.
std::vector<Sample> random_sizes(const Request &request, Pass pass, std::mt19937 &random) {
    std::vector<Sample> samples;
    for (int draw = 0; draw < 8; draw++) {
        std::vector<int64_t> size = request.examples.front();
        const bool may_shrink = draw % 2 == 0;
        const int64_t growth = size.size() == 1 ? 150 : size.size() == 2 ? 30 : 8;
        for (int64_t &length : size) {
            length = may_shrink ? 1 + static_cast<int64_t>(random() % (2 * length))
                                : length + static_cast<int64_t>(random() % growth);
        }
        try {
            samples.push_back(make_sample(at_size(request, size), pass, Pattern::Ties, random()));
            samples.back().may_be_general = may_shrink;
        } catch (const InvalidProblem &) {
            continue;  // No window fits, or one holds only padding.
        }
    }
    return samples;
}

class RandomVarying : public testing::TestWithParam<int> {};

TEST_P(RandomVarying, MatchesTheReferenceAtAnySize) {
    std::mt19937 random(GetParam());
    Request request;
    KernelSpec spec;
    Schedule schedule;
    while (schedule.algorithm == Algorithm::General) {
        RequestLimits limits{.elements = 8000, .channels = GetParam() % 2 == 0 ? 40 : 3};
        if (GetParam() % 3 == 2) {
            limits.ops = pooling_ops;
            limits.dtypes = all_dtypes;
        }
        request = random_request(random(), limits);
        if (request.op == Op::Avg && request.divisor == Divisor::Unstated) request.divisor = Divisor::Valid;
        if (GetParam() % 4 == 3 && request.padding == Padding::Explicit) continue;  // Begin pads that vary are rare.
        request = with_any(request, random);
        spec = random_spec(request, random);
        schedule = random_schedule(Space(spec), random);
    }
    SCOPED_TRACE(describe_case(at_examples(request).front(), spec, schedule));
    const BuiltKernel kernel(request, spec, schedule);
    const pooltune::Context one = kernel.context(1);
    const pooltune::Context three = kernel.context(3);
    EXPECT_EQ(Verifier(request, spec.pass).check(one, three, true), "");
    EXPECT_EQ(Verifier(random_sizes(request, spec.pass, random), spec.pass).check(one, three, true), "");
    const Request example = at_examples(request).front();
    if (resolve(example).input_elements() <= 1000 && launch(spec, schedule).has_twin) {
        EXPECT_EQ(check_lone_nans(one, example, spec.pass), "");
    }
}

const int first_varying_seed = from_environment("POOLTUNE_FIRST_SEED", 0);
INSTANTIATE_TEST_SUITE_P(Seeds, RandomVarying,
                         testing::Range(first_varying_seed,
                                        first_varying_seed + from_environment("POOLTUNE_SEEDS", 40)));

Request varying(Request request, std::vector<std::vector<int64_t>> examples) {
    request.examples = std::move(examples);
    return request;
}

TEST(Varying, SignaturesBlankWhatChangesWithTheSize) {
    const auto spelt = [](const Request &request) { return signature(make_view(resolve(varying(request, {{12}})))); };
    Request layer = sliding(Op::Avg, first, {1, 2, 6, any_length}, {3}, 2, 1);
    EXPECT_EQ(spelt(layer), "avg f32 6>3:k3s2p1+0 any:k3s2p1 inner=1 divisor=valid");
    layer.divisor = Divisor::Padded;
    EXPECT_EQ(spelt(layer), "avg f32 6>3:k3s2p1+0 any:k3s2p1 inner=1 divisor=9");
    layer.pad_begin = layer.pad_end = {};
    layer.padding = Padding::Same;
    EXPECT_EQ(spelt(layer), "avg f32 6>3:k3s2p0+1 any:k3s2p? inner=1 divisor=9");
    EXPECT_EQ(spelt(global(Op::Avg, last, {1, 2, any_length})), "avg f32 any:global inner=2 divisor=full");
}

TEST(Varying, ARaggedTileMayStartInsideTheBeginPad) {
    Request layer = varying(sliding(Op::Avg, last, {1, 3, any_length, any_length}, {2, 1}, 2, 0), {{4, 19}});
    layer.pad_begin = layer.pad_end = {};
    layer.padding = Padding::SameLower;
    const KernelSpec spec{make_view(resolve(layer)), Pass::Backward, all_targets.front()};
    const Settings tiled = schedule("separable", "rows", {{"tile_width", "4"}, {"tile_height", "2"}});
    const BuiltKernel kernel(layer, spec, from_settings(spec, tiled));
    EXPECT_EQ(Verifier(layer, spec.pass).check(kernel.context(1), kernel.context(3), true), "");
}

TEST(Varying, APlanTakesTheExactKernelThenAnyThenTheGeneralOne) {
    const Request any = varying(sliding(Op::Max, first, {1, 2, any_length}, {3}, 2, 1), {{40}});
    const KernelSpec spec{make_view(resolve(any)), Pass::Forward, host_target()};
    const Settings tiled = schedule("separable", "rows", {{"tile_width", "8"}});
    const Request exact = at_size(any, {50});
    const KernelSpec exact_spec{make_view(resolve(exact)), Pass::Forward, host_target()};
    const BuiltKernel for_exact(exact, exact_spec, from_settings(exact_spec, tiled));
    const BuiltKernel for_any(any, spec, from_settings(spec, tiled));
    pooltune::Context context = for_exact.context(1);
    context.add(for_any.table());
    const auto explain = [&](const Request &request) { return plan_pass(context, request, Pass::Forward).explain(); };

    EXPECT_THAT(explain(exact), HasSubstr("tuned kernel 'test' for "));
    EXPECT_THAT(explain(at_size(any, {51})), HasSubstr("tuned kernel 'test' of any size"));
    EXPECT_THAT(explain(at_size(any, {15})), HasSubstr("of any size"));
    EXPECT_THAT(explain(at_size(any, {14})), AllOf(HasSubstr("general kernel"), HasSubstr("below one tile of 'test'")));
    EXPECT_THAT(explain(at_size(any, {1 << 30})), AllOf(HasSubstr("general kernel"), HasSubstr("too large")));
    EXPECT_THAT(explain(sliding(Op::Max, first, {1, 2, 51}, {3}, 2, 0)), HasSubstr("no kernel was tuned for this"));
}

}  // namespace
}  // namespace pooltune::internal
