#include "autotune/search.h"

#include <set>

#include "autotune/interrupt.h"
#include "autotune/kernel_task.h"
#include "tests/autotune/support.h"

namespace pooltune::internal {
namespace {

// Replays a table of timings. Its clock moves by one second when a batch compiles, and by `verify_seconds`.
class RecordedLab final : public Lab {
public:
    std::map<Schedule, double> seconds;        // Any other schedule takes `usual`.
    std::map<Schedule, double> final_seconds;  // Overrides those when more than two are timed together.
    std::map<Schedule, int> lucky_readings;    // So many of its first readings are ten times too good.
    std::map<size_t, Reading> disturbed;       // Replaces the first reading of the timing with this number.
    std::map<Schedule, Outcome> faults;
    std::set<Schedule> late_crashes;  // They pass their trial, and crash ever after.
    double usual = 2, error = 0, spread = 0, slowdown_per_second = 0, verify_seconds = 0;
    size_t interrupt_after = SIZE_MAX;

    std::vector<Trial> log;
    std::vector<std::pair<std::vector<Schedule>, Effort>> timings;

    void compile(const std::vector<Schedule> &schedules) override {
        const size_t before = compiled_.size();
        compiled_.insert(schedules.begin(), schedules.end());
        if (compiled_.size() > before) now_ += 1;
    }
    void verify(const Schedule &schedule) override {
        if (log.size() == interrupt_after) throw Interrupted{};
        now_ += verify_seconds;
        if (faults.contains(schedule)) throw CandidateFault{faults.at(schedule), "as recorded"};
    }
    std::vector<Reading> time(const std::vector<Schedule> &schedules, Effort effort) override {
        timings.emplace_back(schedules, effort);
        std::vector<Reading> readings;
        for (const Schedule &s : schedules) {
            EXPECT_FALSE(faults.contains(s)) << "timed without passing verification: " << to_string(s);
            if (late_crashes.contains(s) && tried(s) > 0) throw CandidateFault{Outcome::Crashed, "late"};
            double value = seconds.contains(s) ? seconds.at(s) : usual;
            if (schedules.size() > 2 && final_seconds.contains(s)) value = final_seconds.at(s);
            if (lucky_readings[s]-- > 0) value /= 10;
            readings.push_back({value * (1 + slowdown_per_second * now_), error, spread});
        }
        if (disturbed.contains(timings.size() - 1)) readings[0] = disturbed.at(timings.size() - 1);
        return readings;
    }
    void record(const Trial &trial) override { log.push_back(trial); }
    double clock() override { return now_; }

    size_t tried(const Schedule &schedule) const {
        return std::count_if(log.begin(), log.end(), [&](const Trial &trial) { return trial.schedule == schedule; });
    }

    std::vector<Schedule> order() const {
        std::vector<Schedule> schedules(log.size());
        std::ranges::transform(log, schedules.begin(), &Trial::schedule);
        return schedules;
    }

private:
    std::set<Schedule> compiled_;
    double now_ = 0;
};

class SearchTest : public testing::Test {
protected:
    SearchTest() {
        lab.seconds[fallback] = 1;
        lab.seconds[Schedule{}] = 4;
    }

    Winner search(const SearchOptions &options) { return Search(space, lab, options).run().value(); }

    const KernelTask task{
        config_from("workloads: {name: a, op: max, shape: [1, 64, 8], kernel: 2, stride: 2, layout: channels_last}")
            .workloads[0],
        Pass::Forward, Target::X86_64_V3};
    const Space space = task.space();
    const Schedule fallback = space.default_schedule();
    const Schedule near = space.all().at(1);
    RecordedLab lab;
};

TEST_F(SearchTest, TriesTheDefaultEvenWithNoBudget) {
    const Winner winner = search({.budget = 0, .batch = 8});
    ASSERT_EQ(lab.log.size(), 2);
    EXPECT_EQ(lab.log[0].schedule, fallback);
    EXPECT_EQ(winner.schedule, fallback);
    EXPECT_EQ(winner.seconds, 1);
    EXPECT_EQ(winner.general_seconds, 4);
}

TEST_F(SearchTest, CountsCompilingAgainstTheBudget) {
    search({.budget = 4, .batch = 2});
    EXPECT_EQ(lab.clock(), 3);  // A fourth batch would leave no time to decide.
    EXPECT_EQ(lab.log.size(), 3 * 2 + 1);
}

TEST_F(SearchTest, NeedsNoTimeToCompileWhatIsBuiltAlready) {
    lab.compile(space.all());
    search({.budget = 0.5, .batch = 8, .most_trials = 9, .compiles = false});
    EXPECT_EQ(lab.log.size(), 9);
    EXPECT_EQ(lab.clock(), 1);
}

TEST_F(SearchTest, ResumesAtThePaceOfItsEarlierTrials) {
    const auto resumed = [&](double cost) {
        RecordedLab fresh = lab;
        const std::vector<Trial> earlier{{.schedule = fallback, .score = 1, .cost = cost},
                                         {.schedule = {}, .score = 4, .cost = cost}};
        Search(space, fresh, {.budget = 2 * cost + 0.2, .earlier = earlier}).run();
        return fresh.log.size();
    };
    EXPECT_EQ(resumed(0.01), 1);
    EXPECT_EQ(resumed(0.2), 0);
}

TEST_F(SearchTest, StopsInsideALargeBatchThatIsSlowToMeasure) {
    lab.verify_seconds = 1;
    search({.budget = 5, .batch = 64});
    EXPECT_EQ(lab.log.size(), 5);
}

TEST_F(SearchTest, AShortlistStartsWithTheDefaultAndSpreadsOut) {
    const std::vector<Schedule> six = shortlist(space, 6);
    EXPECT_EQ(six.front(), fallback);
    EXPECT_EQ(std::set(six.begin(), six.end()).size(), 6);
    for (const auto knob : {&Schedule::vector_width, &Schedule::tile_width, &Schedule::prefetch}) {
        EXPECT_TRUE(std::ranges::any_of(six, [&](const Schedule &s) { return s.*knob != fallback.*knob; }));
    }
    EXPECT_THAT(shortlist(space, SIZE_MAX),
                testing::AllOf(testing::SizeIs(space.all().size() - 1), testing::Not(testing::Contains(Schedule{}))));
}

TEST_F(SearchTest, TriesEverythingOnceIfTheBudgetAllows) {
    lab.seconds[space.all()[space.all().size() / 2]] = 0.5;
    EXPECT_EQ(search({.budget = 1e6, .batch = 3}).seconds, 0.5);
    for (const Schedule &schedule : space.all()) EXPECT_EQ(lab.tried(schedule), 1) << to_string(schedule);
}

TEST_F(SearchTest, ScoresStayComparableAsTheMachineSlowsDown) {
    lab.slowdown_per_second = 1;
    lab.seconds[near] = 0.8;
    EXPECT_EQ(search({.budget = 8, .similar = {near}}).schedule, near);
    for (const Trial &trial : lab.log) {
        const double seconds = lab.seconds.contains(trial.schedule) ? lab.seconds.at(trial.schedule) : lab.usual;
        EXPECT_NEAR(trial.score / lab.log[0].score, seconds, 1e-9);
    }
}

TEST_F(SearchTest, GivesClearLosersOnlyAGlance) {
    const Schedule loser = space.all().at(2);
    lab.seconds[near] = 1.05;
    lab.seconds[loser] = 1.1;
    search({.budget = 8, .old_winner = loser, .similar = {near}});

    const auto looks = [&](const Schedule &schedule) {
        return std::count_if(lab.timings.begin(), lab.timings.end(), [&](auto &t) { return t.first[0] == schedule; });
    };
    EXPECT_EQ(looks(loser), 1);
    EXPECT_EQ(looks(near), 2);

    lab.timings.clear();
    lab.error = 0.02;
    search({.old_winner = loser});
    EXPECT_EQ(looks(loser), 2);
}

TEST_F(SearchTest, TakesNoLeaderOnLuck) {
    lab.lucky_readings[near] = 2;
    search({.budget = 0, .old_winner = near});
    EXPECT_EQ(lab.log.at(1).score, 2);
}

TEST_F(SearchTest, DecidesOnAFreshTimingBesideTheDefaultAndTheGeneralKernel) {
    lab.seconds[near] = 0.5;
    lab.final_seconds[near] = 1.2;
    EXPECT_EQ(search({.budget = 8, .similar = {near}}).schedule, fallback);
    EXPECT_THAT(lab.timings.back().first, testing::IsSupersetOf({near, fallback, Schedule{}}));
}

TEST_F(SearchTest, ReplacesTheDefaultOnlyForAGainAboveTheNoise) {
    lab.seconds[near] = 0.99;
    EXPECT_EQ(search({.budget = 8, .old_winner = near}).schedule, fallback);
    lab.seconds[near] = 0.9;
    EXPECT_EQ(search({.budget = 8, .old_winner = near}).schedule, near);
    lab.error = 0.05;
    EXPECT_EQ(search({.budget = 8, .old_winner = near}).schedule, fallback);
}

TEST_F(SearchTest, LetsTheGeneralKernelWinUnlessPinsExcludeIt) {
    lab.seconds[Schedule{}] = 0.1;
    EXPECT_EQ(search({}).schedule, Schedule{});
    const Space pinned(task.spec, {{"algorithm", {std::string(name(fallback.algorithm))}}});
    EXPECT_EQ(Search(pinned, lab, {}).run().value().schedule, fallback);
}

TEST_F(SearchTest, LooksPastAFailedDefaultEvenWithNoBudget) {
    lab.faults[fallback] = Outcome::Wrong;
    const Winner winner = search({.budget = 0});
    EXPECT_EQ(winner.seconds, 2);
    EXPECT_EQ(winner.default_seconds, 0);
    EXPECT_EQ(lab.log[0].outcome, Outcome::Wrong);
}

TEST_F(SearchTest, HasNoWinnerIfNothingBuilds) {
    for (const Schedule &schedule : space.all()) lab.faults[schedule] = Outcome::NotBuilt;
    lab.faults.erase(Schedule{});
    EXPECT_FALSE(Search(space, lab, {.budget = 3}).run());
    EXPECT_LT(lab.log.size(), space.all().size());
}

TEST_F(SearchTest, DropsALeaderThatCrashesLaterAndBlamesNoOther) {
    lab.seconds[near] = 0.5;
    lab.late_crashes = {near};
    EXPECT_EQ(search({.budget = 8, .similar = {near}}).schedule, fallback);
    for (const Trial &trial : lab.log) EXPECT_TRUE(trial.outcome == Outcome::Ok || trial.schedule == near);
    EXPECT_EQ(lab.tried(near), 2);
}

TEST_F(SearchTest, ResumesWithTheRestOfTheBudgetAndRepeatsNothing) {
    lab.seconds[near] = 0.5;
    lab.interrupt_after = 3;
    Search first(space, lab, {.budget = 8, .old_winner = near});
    EXPECT_FALSE(first.best_so_far());
    EXPECT_THROW(first.run(), Interrupted);
    EXPECT_EQ(first.best_so_far(), near);

    lab.interrupt_after = SIZE_MAX;
    EXPECT_EQ(search({.budget = 8, .earlier = lab.log}).schedule, near);
    double cost = 0;
    for (const Trial &trial : lab.log) {
        EXPECT_EQ(lab.tried(trial.schedule), 1);
        cost += trial.cost;
    }
    EXPECT_NEAR(cost, lab.clock() - 1, 1e-9);  // Less the trial that was in flight.
    EXPECT_NEAR(cost, 7, 1e-9);
}

TEST_F(SearchTest, RetriesEarlierFailuresButNotWrongResults) {
    search({.budget = 1e6, .earlier = {{fallback, Outcome::TimedOut}, {near, Outcome::Wrong}}});
    EXPECT_EQ(lab.tried(fallback), 1);
    EXPECT_EQ(lab.tried(near), 0);
}

TEST_F(SearchTest, ASeedChangesTheOrderRepeatably) {
    const auto order = [&](std::optional<int64_t> seed, double budget) {
        RecordedLab fresh = lab;
        Search(space, fresh, {.budget = budget, .batch = 2, .seed = seed}).run();
        return fresh.order();
    };
    EXPECT_EQ(order(1, 8), order(1, 8));
    EXPECT_NE(order(1, 8), order(2, 8));
    EXPECT_NE(order(1, 8), order(std::nullopt, 8));
    EXPECT_EQ(order(1, 8).front(), fallback);
    EXPECT_THAT(order(1, 1e6), testing::UnorderedElementsAreArray(space.all()));
}

TEST_F(SearchTest, StartsFromTheFirstSimilarWinnerThatIsLegalAtNoExtraCost) {
    const Schedule far = space.all()[space.all().size() - 2];
    const Schedule illegal{.algorithm = Algorithm::Reduce};
    lab.seconds[far] = 0.5;
    RecordedLab unaided = lab;
    constexpr double budget = 4;
    EXPECT_EQ(Search(space, unaided, {.budget = budget}).run().value().schedule, fallback);
    EXPECT_EQ(search({.budget = 0, .similar = {far}}).schedule, fallback);
    const double before = lab.clock();
    EXPECT_EQ(search({.budget = budget, .similar = {illegal, far}}).schedule, far);
    EXPECT_LE(lab.clock() - before, unaided.clock());
    EXPECT_EQ(lab.tried(illegal), 0);
}

TEST_F(SearchTest, RepeatsAScatteredTimingSoThatAWinnerIsNotDropped) {
    lab.seconds[near] = 0.5;
    lab.disturbed[1] = {.seconds = 3, .spread = 0.9};  // The glance at `near`.
    Search search(space, lab, {.old_winner = near});
    EXPECT_EQ(search.run().value().schedule, near);
    EXPECT_EQ(lab.log.at(1).score, 0.5);
    EXPECT_EQ(search.repeated_timings(), 1);
}

TEST_F(SearchTest, RepeatsAFinalTimingThatWasSlowedThroughout) {
    lab.seconds[near] = 0.5;
    RecordedLab calm = lab;
    Search(space, calm, {.old_winner = near}).run();
    lab.disturbed[calm.timings.size() - 1] = {.seconds = 3};
    EXPECT_EQ(search({.old_winner = near}).seconds, 0.5);
    EXPECT_EQ(lab.timings.size(), calm.timings.size() + 1);
}

TEST_F(SearchTest, KeepsTheFirstTimingIfItsRepeatIsWorse) {
    lab.disturbed = {{0, {.seconds = 1.1, .spread = 0.3}}, {1, {.seconds = 5, .spread = 2}}};
    search({});
    EXPECT_EQ(lab.log.at(0).seconds, 1.1);
}

TEST_F(SearchTest, RepeatsNothingOnACalmMachineAndLittleOnOneThatIsAlwaysNoisy) {
    for (const auto &[spread, repeats] : {std::pair(0.2, 0), {0.8, 1}}) {
        lab.spread = spread;
        Search search(space, lab, {.budget = 20});
        search.run();
        EXPECT_EQ(search.repeated_timings(), repeats) << spread;
    }
}

}  // namespace
}  // namespace pooltune::internal
