#include "bench/search/recorder.h"

#include <cmath>
#include <ctime>
#include <numeric>
#include <random>

#include "autotune/linker.h"
#include "autotune/progress.h"
#include "autotune/table.h"
#include "bench/search/recording.h"
#include "bench/search/stock.h"
#include "measure/rig.h"

namespace pooltune::internal {
namespace {

constexpr size_t group_size = 14;
constexpr int brief_rounds = 3;

// The best `count` are timed until each has had `rounds` rounds at once, including those that move up meanwhile.
struct Heat {
    size_t count;
    int rounds;
};
constexpr std::array<Heat, 2> heats{{{28, 7}, {7, 25}}};
constexpr double contending = 1.25;  // No slower schedule than this, over the best, enters a heat.
// The best of many is partly luck, and a schedule's ratio to the anchor moves with the machine's load. So the best few
// are timed once more, all together, and again if one from outside then comes first.
constexpr Heat final_heat{9, 45};
constexpr int most_finals = 3;

double processor_seconds() {
    return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

std::unique_ptr<Rig> rig_for(const KernelTask &task) {
    return make_rig(task.workload.request, task.spec.pass, task.spec.target, 1, Cache::Warm);
}

// Each timing includes one *anchor* schedule, so that the machine's drift cancels.
class Tournament {
public:
    Tournament(const KernelTask &task, const Stock &stock)
        : task_(task), stock_(stock), rig_(rig_for(task)), standings_(stock.size()) {}

    void run(Recording &recording) {
        std::vector<size_t> order(stock_.size());
        std::iota(order.begin(), order.end(), 0);
        std::shuffle(order.begin(), order.end(), std::mt19937_64(1));
        time(order, brief_rounds);
        for (const Heat &heat : heats) {
            for (std::vector<size_t> due; !(due = due_for(heat)).empty();) time(due, heat.rounds);
        }
        std::vector<size_t> finalists;
        for (int i = 0; i < most_finals && std::ranges::count(finalists, leaders(1)[0]) == 0; i++) {
            finalists = leaders(final_heat.count);
            time(finalists, final_heat.rounds);
        }
        const double unit = summarise_rounds(anchor_seconds_).median;
        for (size_t i = 0; i < stock_.size(); i++) {
            recording.entries.at(stock_.schedule(i)).seconds = unit * standings_[i].ratio;
        }
        recording.spread = summarise_rounds(spreads_).median;
        const std::array<std::optional<pooltune::Plan>, 2> plans{std::nullopt, plan(anchor)};
        const std::vector<RoundSummary> times = rig_->time(plans, {heats[0].rounds});
        recording.floor_seconds = unit * times[0].median / times[1].median;
    }

private:
    static constexpr size_t anchor = 0;  // The default.

    // Only the latest timing counts, since a lucky earlier one is why there was another.
    struct Standing {
        double ratio = 1;  // Over the anchor.
        int rounds = 0;
    };

    pooltune::Plan plan(size_t index) const {
        return plan_pass(stock_.context(index, 1), task_.workload.request, task_.spec.pass);
    }

    std::vector<size_t> leaders(size_t count) const {
        std::vector<size_t> ranked(stock_.size());
        std::iota(ranked.begin(), ranked.end(), 0);
        std::ranges::sort(ranked, {}, [&](size_t i) { return standings_[i].ratio; });
        ranked.resize(std::min(ranked.size(), count));
        return ranked;
    }

    std::vector<size_t> due_for(const Heat &heat) const {
        std::vector<size_t> ranked = leaders(heat.count);
        const double limit = contending * standings_[ranked[0]].ratio;
        std::erase_if(ranked,
                      [&](size_t i) { return standings_[i].rounds >= heat.rounds || standings_[i].ratio > limit; });
        return ranked;
    }

    void time(std::span<const size_t> indices, int rounds) {
        while (!indices.empty()) {
            const std::span<const size_t> group = indices.first(std::min(indices.size(), group_size));
            indices = indices.subspan(group.size());
            std::vector<std::optional<pooltune::Plan>> plans(group.size() + 2, plan(anchor));
            for (size_t i = 0; i < group.size(); i++) plans[i + 1] = plan(group[i]);
            const std::vector<RoundSummary> times = rig_->time(plans, {rounds});
            anchor_seconds_.push_back(std::sqrt(times.front().median * times.back().median));
            for (size_t i = 0; i < group.size(); i++) {
                standings_[group[i]] = {times[i + 1].median / anchor_seconds_.back(), rounds};
                if (rounds > brief_rounds) spreads_.push_back(times[i + 1].spread);
            }
        }
    }

    const KernelTask &task_;
    const Stock &stock_;
    std::unique_ptr<Rig> rig_;
    std::vector<Standing> standings_;
    std::vector<double> anchor_seconds_, spreads_;
};

// A candidate's own object adds next to nothing to this.
double time_a_link(const fs::path &folder) {
    const OutputFolder output(folder / "link");
    const Linker linker(output, Toolchains("").of(own_architecture));
    const TimedCall link{[&] { linker.library({}, "empty.so"); }};
    return time_interleaved({&link, 1}, {3}).front().median;
}

}  // namespace

void verify_stock(const std::vector<KernelTask> &tasks, const fs::path &folder) {
    for (const KernelTask &task : tasks) {
        if (!Stock::exists(folder, task) || read_recording(folder, task)) continue;
        const Stock stock(folder, task);
        Recording recording;
        recording.space_size = task.space().all().size();
        const std::unique_ptr<Rig> rig = rig_for(task);
        const double start = processor_seconds();
        Verifier verifier(task.workload.request, task.spec.pass);
        const double ready = processor_seconds();
        for (size_t i = 0; i < stock.size(); i++) {
            const auto make = [&](int threads) { return stock.context(i, threads); };
            const std::string mismatch = rig->verify(verifier, make, stock.has_code(i));
            if (!mismatch.empty()) {
                throw std::runtime_error(
                    concat("WRONG RESULT from ", task.label(), " with ", stock.schedule(i), ": ", mismatch));
            }
            recording.entries[stock.schedule(i)].compile_seconds = stock.compile_seconds(i);
        }
        recording.reference_seconds = ready - start;
        recording.verify_seconds = (processor_seconds() - ready) / static_cast<double>(stock.size());
        write_recording(folder, task, recording);
        tell(concat("verified ", task.label(), ": ", format_count(stock.size(), "schedule")));
    }
}

void time_stock(const std::vector<KernelTask> &tasks, const fs::path &folder, double time_limit) {
    const double start = steady_seconds();
    const double link_seconds = time_a_link(folder);
    for (const KernelTask &task : tasks) {
        std::optional<Recording> recording = read_recording(folder, task);
        if (!recording || recording->is_timed()) continue;
        const double begun = steady_seconds();
        if (begun - start > time_limit) return;
        const Stock stock(folder, task);
        Tournament(task, stock).run(*recording);
        recording->link_seconds = link_seconds;
        write_recording(folder, task, *recording);
        tell(concat("timed ", task.label(), ": ", format_count(stock.size(), "schedule"), " in ",
                    format_time(steady_seconds() - begun)));
    }
}

}  // namespace pooltune::internal
