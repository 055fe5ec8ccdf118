#include <unistd.h>

#include <filesystem>
#include <list>

#include "problem/target.h"
#include "tests/runtime/pooling.h"
#include "tests/support/marker_kernels.h"

namespace pooltune {
namespace {

using internal::marker_kernel;
using testing::HasSubstr;

Problem marked(int64_t outer = 1) {
    return {.shape = {outer, 1, 4}, .kernel = {2}, .stride = {2}};
}

// The marker of the kernel that ran, or -1 for the general kernel.
float marker_of(const Plan &plan) {
    const Floats y = forward(plan, Floats(plan.output_elements() * 2, -1));
    EXPECT_EQ(std::ranges::count(y, y[0]), y.size());
    return y[0];
}

class Lookup : public testing::Test {
protected:
    Context with(std::vector<pooltune_kernel> kernels, const ContextOptions &options = {}) {
        const std::vector<pooltune_kernel> &kept = tables_.emplace_back(std::move(kernels));
        const pooltune_kernels table{POOLTUNE_KERNEL_ABI, static_cast<int32_t>(kept.size()), kept.data()};
        Context context(options);
        context.add(&table);
        return context;
    }

private:
    std::list<std::vector<pooltune_kernel>> tables_;
};

TEST_F(Lookup, TheNearestTunedBatchWins) {
    const Context context = with({marker_kernel<1>(1), marker_kernel<2>(64), marker_kernel<3>(4096)});
    EXPECT_EQ(marker_of(context.plan(marked(2))), 1);
    EXPECT_EQ(marker_of(context.plan(marked(30))), 2);
    EXPECT_EQ(marker_of(context.plan(marked(1000))), 3);
}

TEST_F(Lookup, OfEqualsTheLastAddedWins) {
    EXPECT_EQ(marker_of(with({marker_kernel<1>(), marker_kernel<2>()}).plan(marked())), 2);
}

TEST_F(Lookup, TheNewestAllowedTargetWins) {
    if (!has_avx2(internal::host_target())) GTEST_SKIP() << "this CPU has only one target";
    const std::vector kernels{marker_kernel<2>(4096, "x86-64-v3"), marker_kernel<1>(), marker_kernel<3>(1, "abacus")};
    EXPECT_EQ(marker_of(with(kernels).plan(marked())), 2);
    EXPECT_EQ(marker_of(with(kernels, {.max_target = "x86-64"}).plan(marked())), 1);
}

TEST_F(Lookup, AnotherSpellingOfTheLayerFindsTheSameKernel) {
    const Problem rows{.shape = {2, 3, 5, 4}, .kernel = {1, 2}, .stride = {1, 2}, .ceil_mode = true};
    EXPECT_EQ(marker_of(with({marker_kernel<1>()}).plan(rows)), 1);
}

TEST_F(Lookup, OnlyBackwardFromXYDependsOnTies) {
    pooltune_kernel split = marker_kernel<2>();
    split.signature = "max f32 4>2:k2s2 inner=1 ties=split";
    split.pass = "backward_from_xy";
    const Context context = with({marker_kernel<1>(), split});
    for (const Ties ties : {Ties::First, Ties::All, Ties::Split}) {
        Problem problem = marked();
        problem.ties = ties;
        EXPECT_EQ(marker_of(context.plan(problem)), 1);
        EXPECT_EQ(context.plan(problem).is_tuned(Pass::BackwardFromXY), ties == Ties::Split);
    }
}

TEST_F(Lookup, EveryPartOfEveryItemRunsAtAnyThreadCount) {
    for (const int threads : {1, 2, 7}) {
        EXPECT_EQ(marker_of(with({marker_kernel<1>()}, {.threads = threads}).plan(marked(20011))), 1);
    }
}

TEST_F(Lookup, ExplainNamesTheKernelOrWhyThereIsNone) {
    if (!is_x86(internal::host_target())) GTEST_SKIP() << "it names x86's tiers";
    const Context context = with({marker_kernel<1>()}, {.max_target = "x86-64"});
    const Plan hit = context.plan(marked());
    EXPECT_TRUE(hit.is_tuned(Pass::Forward));
    EXPECT_FALSE(hit.is_tuned(Pass::Backward));
    EXPECT_THAT(hit.explain(), HasSubstr("forward: tuned kernel 'marker' for x86-64 (by hand) on 1 thread\n"));
    EXPECT_THAT(hit.explain(), HasSubstr("since 'marker' was not tuned for backward"));
    EXPECT_THAT(context.plan({.shape = {1, 1, 6}, .kernel = {2}, .stride = {2}}).explain(),
                HasSubstr("the nearest is 'marker', max f32 4>2:k2s2 inner=1"));
    EXPECT_THAT(plan(marked()).explain(), HasSubstr("the context has no tuned kernels"));

    const Plan too_new = with({marker_kernel<1>(1, "x86-64-v4")}, {.max_target = "x86-64"}).plan(marked());
    EXPECT_EQ(marker_of(too_new), -1);
    EXPECT_THAT(too_new.explain(), HasSubstr("'marker' needs x86-64-v4 but this context runs x86-64"));
}

TEST_F(Lookup, RequireTunedNeverRunsAGeneralKernel) {
    Problem problem = marked();
    problem.require_tuned = true;
    EXPECT_THAT([&] { plan(problem); }, fails_with(POOLTUNE_NOT_TUNED, "the context has no tuned kernels"));

    const Context context = with({marker_kernel<1>()});
    const Plan partly = context.plan(problem);
    EXPECT_EQ(marker_of(partly), 1);
    EXPECT_THAT([&] { train(partly, Floats(4)); }, fails_with(POOLTUNE_NOT_TUNED, "not tuned for forward_training"));
    problem.passes = {Pass::Forward, Pass::Backward};
    EXPECT_THAT([&] { context.plan(problem); }, fails_with(POOLTUNE_NOT_TUNED, "not tuned for backward"));
}

TEST_F(Lookup, TuningMayHaveChosenTheGeneralKernel) {
    pooltune_kernel general = marker_kernel<1>();
    general.function = nullptr;
    Problem problem = marked();
    problem.require_tuned = true;
    EXPECT_EQ(marker_of(with({general}).plan(problem)), -1);
}

TEST(Loading, AnotherAbiIsRefused) {
    const pooltune_kernels table{POOLTUNE_KERNEL_ABI + 1, 0, nullptr};
    EXPECT_THAT([&] { Context().add(&table); }, fails_with(POOLTUNE_BAD_KERNELS, "build them again"));
}

TEST(Loading, AffectsLaterPlansAndLastsAsLongAsThey) {
    auto context = std::make_unique<Context>();
    const Plan before = context->plan(marked());
    context->load(MARKER_LIBRARY);
    const Plan after = context->plan(marked());
    context.reset();
    EXPECT_EQ(marker_of(before), -1);
    EXPECT_THAT(before.explain(), HasSubstr("'marker' was added after this plan was made"));
    EXPECT_EQ(marker_of(after), 7);
}

TEST(Loading, BadFilesAreRefusedAndChangeNothing) {
    const Context context;
    const auto expect_refusal = [&](const std::string &path, const char *message) {
        EXPECT_THAT([&] { context.load(path); }, fails_with(POOLTUNE_BAD_KERNELS, message));
    };
    expect_refusal("", "the path is empty");
    expect_refusal("missing.so", "missing.so");
    expect_refusal(SHARED_RUNTIME, "it holds no pooltune kernels");

    const std::string copy = testing::TempDir() + "truncated-" + std::to_string(getpid()) + ".so";
    std::filesystem::copy_file(MARKER_LIBRARY, copy);
    std::filesystem::resize_file(copy, 2000);
    expect_refusal(copy, "the file is truncated");
    std::filesystem::resize_file(copy, 0);
    expect_refusal(copy, "cannot load");
    std::filesystem::remove(copy);
    EXPECT_EQ(marker_of(context.plan(marked())), -1);
}

}  // namespace
}  // namespace pooltune
