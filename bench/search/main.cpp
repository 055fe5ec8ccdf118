// pooltune-search-bench: the steps of scripts/bench-search. docs/search.md has the method.
#include <fmt/core.h>

#include <cmath>

#include "autotune/command_line.h"
#include "autotune/message.h"
#include "autotune/table.h"
#include "bench/search/recorder.h"
#include "bench/search/replay.h"
#include "bench/search/rivals.h"
#include "bench/search/stock.h"
#include "measure/rig.h"

namespace pooltune::internal {
namespace {

constexpr const char *usage = R"(the steps are:
  compile CONFIG FOLDER WHOLE SAMPLE    spaces of up to WHOLE schedules, and SAMPLE schedules of each larger one
  verify CONFIG FOLDER
  time CONFIG FOLDER LIMIT              starts no kernel after LIMIT, such as 2m
  replay CONFIG FOLDER
  compare CONFIG LONGER.so KERNELS.so... the winners of several tunings, beside those of a longer one
  compile-rivals CONFIG FOLDER EVERY    for one kernel in EVERY
  time-rivals CONFIG FOLDER KERNELS.so)";

// The targets.
constexpr double near = 1.05;
constexpr double most_seconds = 5;
constexpr size_t most_trials = 30;

constexpr size_t replay_cores = 2;
constexpr int replays = 10;
constexpr TimingEffort comparing{101, 3};

std::string percent(double part) {
    return fmt::format("{:.1f}%", 100 * part);
}

void print_replays(const std::vector<KernelTask> &tasks, const fs::path &folder) {
    struct Totals {
        double kernels = 0, met = 0, defaults_met = 0, gaps = 0;
    };
    std::map<bool, Totals> by_wholeness;
    std::vector<Row> rows{{"kernel", "recorded", "space", "default", "winner", "trials", "time", "met"}};
    for (const KernelTask &task : tasks) {
        const std::optional<Recording> recording = read_recording(folder, task);
        if (!recording || !recording->is_timed()) continue;
        const Space space = task.space();
        Replay sum{0, 0};
        double met = 0;
        for (int seed = 0; seed < replays; seed++) {
            const Replay one = replay(
                space, *recording, {.budget = most_seconds, .batch = replay_cores, .most_trials = most_trials}, seed);
            sum = {sum.gap + one.gap, one.default_gap, sum.trials + one.trials, sum.seconds + one.seconds};
            if (one.gap <= near && one.seconds <= most_seconds) met += 1.0 / replays;
        }
        rows.push_back({task.label(), concat(recording->entries.size()), concat(recording->space_size),
                        percent(sum.default_gap - 1), percent(sum.gap / replays - 1), concat(sum.trials / replays),
                        format_time(sum.seconds / replays), percent(met)});
        Totals &totals = by_wholeness[recording->is_whole()];
        totals.kernels++;
        totals.met += met;
        totals.defaults_met += sum.default_gap <= near ? 1 : 0;
        totals.gaps += sum.gap / replays - 1;
    }
    fmt::print("{}\n", format_table(rows, "lrrrrrrr"));
    for (const auto &[whole, t] : by_wholeness) {
        fmt::print(
            "{} kernels recorded {}: {} of searches met the target, and {} of defaults. Winners were {} from the best "
            "in the mean\n",
            t.kernels, whole ? "whole" : "in part", percent(t.met / t.kernels), percent(t.defaults_met / t.kernels),
            percent(t.gaps / t.kernels));
    }
}

// Each file's time for one kernel, and last the first file's again. Files with one winner share its time.
std::vector<double> time_winners(const KernelTask &task, const std::vector<std::string> &files) {
    std::vector<std::optional<pooltune::Plan>> plans;
    std::map<std::string, size_t> by_schedule;
    std::vector<size_t> places;
    for (const std::string &file : files) {
        const pooltune::Context context = make_context(1, task.spec.target);
        context.load(file);
        const pooltune::Plan plan = plan_pass(context, task.workload.request, task.spec.pass);
        const auto [known, is_new] = by_schedule.emplace(plan.explain(), plans.size());
        if (is_new) plans.emplace_back(plan);
        places.push_back(known->second);
    }
    places.push_back(plans.size());
    plans.push_back(plans.front());
    const std::vector<RoundSummary> times =
        make_rig(task.workload.request, task.spec.pass, task.spec.target, 1, Cache::Warm)->time(plans, comparing);
    std::vector<double> seconds(places.size());
    std::ranges::transform(places, seconds.begin(), [&](size_t place) { return times[place].median; });
    return seconds;
}

// The first file is from a longer search.
void print_comparison(const std::vector<KernelTask> &tasks, const std::vector<std::string> &files) {
    std::vector<Row> rows{{"kernel", "space", "best", "each over it", "slowest over fastest", "one kernel twice"}};
    size_t met = 0, repeatable = 0;
    for (const KernelTask &task : tasks) {
        const std::vector<double> seconds = time_winners(task, files);
        const std::span<const double> winners(seconds.begin() + 1, seconds.end() - 1);
        const auto [fastest, slowest] = std::ranges::minmax(winners);
        const double best = std::min(fastest, seconds.front());
        std::string gaps;
        for (const double winner : winners) {
            gaps += " " + percent(winner / best - 1);
            met += winner <= near * best ? 1 : 0;
        }
        repeatable += slowest <= near * fastest ? 1 : 0;
        rows.push_back({task.label(), concat(task.space().all().size()), format_time(best), gaps,
                        percent(slowest / fastest - 1), percent(std::abs(seconds.back() / seconds.front() - 1))});
    }
    fmt::print("{}\n{} of {} winners were near the best. All were near each other for {} of {} kernels\n",
               format_table(rows, "lrrrrr"), met, tasks.size() * (files.size() - 1), repeatable, tasks.size());
}

int run(int argc, char **argv) {
    if (argc < 4) throw BadInput(usage);
    const std::string step = argv[1];
    const std::string config = argv[2];
    const fs::path folder = argv[3];
    const std::vector<std::string> more(argv + 4, argv + argc);
    const std::vector<KernelTask> tasks = kernel_tasks(read_config(config));
    if (step == "compile" && more.size() == 2) {
        compile_stock(tasks, folder, {std::stoul(more[0]), std::stoul(more[1])});
    } else if (step == "verify" && more.empty()) {
        verify_stock(tasks, folder);
    } else if (step == "time" && more.size() == 1) {
        time_stock(tasks, folder, parse_budget(more[0], "LIMIT"));
    } else if (step == "replay" && more.empty()) {
        print_replays(tasks, folder);
    } else if (step == "compare" && !more.empty()) {
        print_comparison(tasks, {argv + 3, argv + argc});
    } else if (step == "compile-rivals" && more.size() == 1) {
        compile_rivals(config, folder, std::max(std::stoul(more[0]), 1UL));
    } else if (step == "time-rivals" && more.size() == 1) {
        time_rivals(config, folder, more[0]);
    } else {
        throw BadInput(usage);
    }
    return 0;
}

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) {
    return pooltune::internal::guarded_main(pooltune::internal::run, argc, argv);
}
