#include "measure/timing.h"

#include <gmock/gmock.h>

#include <cstring>
#include <set>

#include "measure/floor.h"

namespace pooltune::internal {
namespace {

TEST(Statistics, MedianAndInterquartileRange) {
    const RoundSummary summary = summarise_rounds({5, 1, 4, 2, 3});
    EXPECT_EQ(summary.median, 3);
    EXPECT_DOUBLE_EQ(summary.spread, 2.0 / 3);
    EXPECT_EQ(summary.rounds, 5);
    EXPECT_EQ(summarise_rounds({1, 2, 4, 8}).median, 3);
    EXPECT_EQ(summarise_rounds({7}).spread, 0);
    EXPECT_EQ(summarise_rounds({}).rounds, 0);
}

TEST(Statistics, OneDisturbedRoundChangesNothing) {
    const RoundSummary summary = summarise_rounds({2, 2, 8000, 2, 2});
    EXPECT_EQ(summary.median, 2);
    EXPECT_EQ(summary.spread, 0);
}

// Time passes only when a call says so, or when the clock is read.
class Interleaving : public testing::Test {
protected:
    // The first call after a rest takes a millisecond longer.
    TimedCall costing(double seconds, char label) {
        return {.run = [=, this] { time_ += seconds + (std::exchange(asleep_, false) ? 1e-3 : 0); },
                .rest =
                    [=, this] {
                        asleep_ = true;
                        batches += label;
                    }};
    }
    std::vector<RoundSummary> time(const std::vector<TimedCall> &calls, const TimingEffort &effort) {
        return time_interleaved(calls, effort, [this] { return time_ += 1e-6; });
    }

    std::string batches;

private:
    double time_ = 0;
    bool asleep_ = true;
};

TEST_F(Interleaving, LeavesOutWakingAndReadingTheClock) {
    const std::vector<RoundSummary> times = time({costing(1e-6, 'a'), costing(0.01, 'b')}, {.min_rounds = 3});
    EXPECT_NEAR(times[0].median, 1e-6, 1e-8);
    EXPECT_NEAR(times[1].median, 0.01, 1e-5);
    EXPECT_EQ(batches, "abbaab");
}

TEST_F(Interleaving, RunsWholeRoundsUntilTheTimeIsUp) {
    EXPECT_EQ(time({costing(1, 'a'), costing(1, 'b')}, {.min_rounds = 1, .seconds = 10})[1].rounds, 3);
}

const Request layer{.shape = {2, 37, 61, 61}, .kernel = {3}, .stride = {2}};

TEST(TimingTensors, WarmReusesOneAlignedSet) {
    TimingTensors tensors(layer, Pass::ForwardTraining, Cache::Warm);
    const Operands first = tensors.next();
    EXPECT_EQ(tensors.next().source.data(), first.source.data());
    for (const std::span<std::byte> tensor : {first.source, first.result, first.saved}) {
        EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % 64, 0);
    }
}

TEST(TimingTensors, ColdRotatesThroughCopies) {
    TimingTensors tensors(layer, Pass::Backward, Cache::Cold);
    const Operands first = tensors.next();
    EXPECT_EQ(std::set(first.saved.begin(), first.saved.end()).size(), 9) << "every tap wins somewhere";
    size_t bytes = 0;
    for (Operands set = tensors.next(); set.source.data() != first.source.data(); set = tensors.next()) {
        ASSERT_EQ(std::memcmp(set.source.data(), first.source.data(), first.source.size()), 0);
        ASSERT_EQ(std::memcmp(set.saved.data(), first.saved.data(), first.saved.size()), 0);
        bytes += set.source.size() + set.result.size();
    }
    EXPECT_GT(bytes, std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), 32L << 20));
}

TEST(TimingTensors, RefusesWhatCannotBeTimed) {
    const auto refusal = [](const char *text) {
        return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(text));
    };
    EXPECT_THAT(
        [] {
            TimingTensors({.shape = {0, 1, 4}, .global = true}, Pass::Forward, Cache::Warm);
        },
        refusal("empty"));
    EXPECT_THAT(
        [] {
            TimingTensors({.shape = {1 << 30, 1 << 20, 4}, .global = true}, Pass::Forward, Cache::Warm);
        },
        refusal("MiB of memory, but only"));
}

TEST(Floor, WritesEveryOutputByteAndNoInput) {
    constexpr std::byte mark{0x55};
    for (const Pass pass : all_passes) {
        TimingTensors tensors(layer, pass, Cache::Warm);
        const Operands all = tensors.next();
        const std::vector<TimedCall> candidates = floor_candidates(tensors, 3);
        ASSERT_GE(candidates.size(), 3);
        for (const TimedCall &candidate : candidates) {
            for (const auto tensor : {all.source, all.result, all.saved, all.x, all.y}) std::ranges::fill(tensor, mark);
            candidate.run();
            for (const auto input : {all.source, all.x, all.y})
                EXPECT_EQ(std::ranges::count(input, mark), input.size());
            EXPECT_EQ(std::ranges::count(all.result, mark), 0);
            EXPECT_EQ(std::ranges::count(all.saved, mark), pass == Pass::Backward ? all.saved.size() : 0);
        }
    }
}

}  // namespace
}  // namespace pooltune::internal
