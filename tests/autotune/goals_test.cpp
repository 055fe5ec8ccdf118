// Which searches a run makes, where they start, and how long they get. Nothing here runs a kernel or reads a clock.
#include "autotune/goals.h"

#include "autotune/time_shares.h"
#include "tests/autotune/support.h"

namespace pooltune::internal {
namespace {

using testing::DoubleNear;

KernelTask layer(const std::string &name, const std::string &shape, const std::string &keys = "kernel: 2") {
    return kernel_tasks(
               config_from(concat("workloads: {name: ", name, ", op: max, stride: 2, shape: ", shape, ", ", keys, "}")))
        .at(0);
}

Schedule tagged(int tag) {
    return {.algorithm = Algorithm::Separable, .tile_width = tag};
}

TEST(KnownWinners, PreferTheWorkloadsOwnThenItsProblemsThenAnotherBatchSizes) {
    const KnownWinners known({{layer("a", "[4, 8, 16]"), tagged(1)},
                              {layer("b", "[1, 8, 16]"), tagged(2)},
                              {layer("c", "[1, 8, 16]"), tagged(3)}});
    EXPECT_EQ(known.find(layer("c", "[1, 8, 16]")), tagged(3));
    EXPECT_EQ(known.find(layer("renamed", "[1, 8, 16]")), tagged(2));
    EXPECT_EQ(known.find(layer("c", "[9, 8, 16]")), tagged(1));
    EXPECT_EQ(known.find(layer("c", "[1, 8, 18]")), std::nullopt);
}

TEST(KnownWinners, SimilarOnesShareTheWindowAndLayoutAndComeNearestFirst) {
    const KnownWinners known({{layer("far", "[1, 8, 400]"), tagged(1)},
                              {layer("near", "[1, 8, 24]"), tagged(2)},
                              {layer("general", "[1, 8, 22]"), Schedule{}},
                              {layer("wider", "[1, 8, 20]", "kernel: 3"), tagged(3)},
                              {layer("last", "[1, 8, 20]", "kernel: 2, layout: channels_last"), tagged(4)}});
    EXPECT_THAT(known.similar(layer("new", "[1, 8, 20]")), ElementsAre(tagged(2), tagged(1)));
}

TEST(Goals, ShardsDealOutEachSelectedSearchOnce) {
    std::vector<KernelTask> tasks{layer("skipped", "[1, 8, 8]")};
    for (int i = 0; i < 14; i++) tasks.push_back(layer(concat("w", i), concat("[1, 8, ", 10 + i % 7, "]")));
    std::vector<size_t> dealt, sizes;
    for (int number = 1; number <= 3; number++) {
        CommandOptions options;
        options.only = "w*";
        options.shard = {number, 3};
        sizes.push_back(0);
        for (const Goal &goal : Goals(tasks, options, KnownWinners())) {
            if (!goal.selected) continue;
            EXPECT_EQ(goal.uses, 2);
            dealt.push_back(goal.index);
            sizes.back()++;
        }
    }
    EXPECT_THAT(dealt, testing::UnorderedElementsAre(1, 2, 3, 4, 5, 6, 7));
    EXPECT_THAT(sizes, ElementsAre(3, 2, 2));
}

// Searches that use all that they are given, and `overhead` more.
struct Bidders {
    std::vector<double> gains, budgets;
    double overhead = 0, now = 0;
    std::vector<double> given = std::vector<double>(gains.size());
    std::vector<size_t> order{};

    void run(double limit, size_t with_winners = 0) {
        std::vector<Claim> claims(gains.size());
        for (size_t i = 0; i < gains.size(); i++) {
            claims[i] = {budgets[i], i < with_winners ? std::optional(gains[i]) : std::nullopt};
        }
        const auto spend = [&](size_t i, double seconds) {
            order.push_back(i);
            given[i] += seconds;
            now += seconds + overhead;
            return given[i] < budgets[i] ? std::optional(Claim{budgets[i] - given[i], gains[i]}) : std::nullopt;
        };
        share_time(
            claims, limit, [&] { return now; }, spend, [](size_t) {});
    }
};

TEST(TimeShares, AnAmpleLimitGivesEachItsBudgetInOneGo) {
    Bidders bidders{{1, 100, 1}, {5, 5, 5}};
    bidders.run(20);
    EXPECT_THAT(bidders.given, ElementsAre(5, 5, 5));
    EXPECT_THAT(bidders.order, ElementsAre(0, 1, 2));
}

TEST(TimeShares, ATightLimitIsSharedByGainOnceEachHasAWinner) {
    Bidders bidders{{1, 7, 2}, {100, 100, 100}};
    bidders.run(45);
    EXPECT_THAT(bidders.given, ElementsAre(DoubleNear(5 + 3, 1e-9), DoubleNear(5 + 21, 1e-9), DoubleNear(5 + 6, 1e-9)));
}

TEST(TimeShares, WhatOneBudgetCannotTakeGoesToTheOthers) {
    Bidders bidders{{1, 1000, 1}, {100, 11, 100}};
    bidders.run(45);
    EXPECT_THAT(bidders.given, ElementsAre(DoubleNear(17, 1e-9), DoubleNear(11, 1e-9), DoubleNear(17, 1e-9)));
}

TEST(TimeShares, WithNoTimeOnlyKernelsThatLackAWinnerAreSearched) {
    Bidders bidders{{9, 1, 1}, {5, 5, 5}, 1};
    bidders.run(1, 1);
    EXPECT_THAT(bidders.order, ElementsAre(1, 2));
}

TEST(TimeShares, AllowsForWhatSearchesCostBeyondTheirShares) {
    Bidders bidders{std::vector<double>(50, 1), std::vector<double>(50, 100), 1};
    bidders.run(600);
    EXPECT_NEAR(bidders.now, 600, 1);
    EXPECT_GT(std::ranges::min(bidders.given), 0.8 * std::ranges::max(bidders.given));
}

TEST(TimeShares, GainIsTheTimeAboveTheFloorForEachUse) {
    EXPECT_DOUBLE_EQ(expected_gain({.schedule = {}, .seconds = 4, .floor_seconds = 1}, 2), 6);
    EXPECT_DOUBLE_EQ(expected_gain({.schedule = {}, .seconds = 4, .floor_seconds = 5}, 1), 0.2);
    EXPECT_GT(expected_gain({}, 1), 0);
}

}  // namespace
}  // namespace pooltune::internal
