// A pack's `measure`: searches among the packed candidates, sharing a time limit among the kernels.
#include <fmt/core.h>

#include "autotune/output_folder.h"
#include "autotune/pack.h"
#include "autotune/relay.h"
#include "autotune/tuner.h"
#include "problem/json.h"

namespace pooltune::internal {
namespace {

constexpr const char *winners_name = "winners.json";

class PackedCandidates final : public Candidates {
public:
    PackedCandidates(const KernelTask &task, const std::vector<Settings> &packed, fs::path folder)
        : task_(task), packed_(packed), folder_(std::move(folder)) {}

    void limit(SearchOptions &options) const override {
        options.compiles = false;
        options.only = std::set{Schedule{}};
        for (const Settings &stored : packed_) options.only->insert(from_settings(task_.spec, stored));
    }
    void compile(const std::vector<Schedule> &) override {}
    fs::path library(const Schedule &schedule) override {
        fs::path path = folder_ / candidate_file({task_, schedule});
        if (!fs::exists(path)) throw CandidateFault{Outcome::NotBuilt, printable(path.string()) + " is missing"};
        return path;
    }

private:
    const KernelTask &task_;
    const std::vector<Settings> &packed_;
    fs::path folder_;
};

// A failure to write shows as the end of the input too, which stops the run.
void relay(std::string_view mark, const std::string &text) {
    std::fputs(concat(mark, text, "\n").c_str(), stdout);
    std::fflush(stdout);
}

// With no linker here, a program that wants the winners loads their candidates one by one.
std::string winners_text(const Pack &pack, const std::vector<Verdict> &verdicts) {
    nlohmann::json kernels = nlohmann::json::array();
    for (size_t i = 0; i < verdicts.size(); i++) {
        const KernelTask &task = pack.tasks[i];
        const Verdict &verdict = verdicts[i];
        const Schedule schedule =
            verdict.origin == Origin::None ? task.space().default_schedule() : verdict.winner.schedule;
        nlohmann::json &entry = kernels.emplace_back();
        entry["workload"] = task.workload.name;
        entry["request"] = task.workload.request;
        entry["pass"] = task.spec.pass;
        entry["target"] = task.spec.target;
        entry["bytes"] = task.bytes_moved();
        entry["schedule"] = to_string(schedule);
        entry["library"] = schedule.algorithm == Algorithm::General ? "" : candidate_file({task, schedule}).string();
        entry["seconds"] = verdict.winner.seconds;
    }
    return nlohmann::json{{"format", pack_format}, {"kernels", kernels}}.dump(2) + "\n";
}

}  // namespace

int measure_command(const CommandOptions &options) {
    Pack pack = read_pack(options.input);
    if (!pack.is_current()) throw BadInput(concat(manifest_name, " is from another build of pooltune: pack again"));
    for (const KernelTask &task : pack.tasks) pack.config.workloads.push_back(task.workload);
    if (!pack.tasks.empty()) require_match(pack.config, options.only);
    const OutputFolder folder(options.output);
    // So that the defaults can be run even if this process is killed.
    if (!fs::exists(folder.root() / winners_name)) {
        replace_file(folder.root() / winners_name, winners_text(pack, std::vector<Verdict>(pack.tasks.size())));
    }

    KnownWinners old_winners;
    for (size_t i = 0; i < pack.tasks.size(); i++) {
        if (const auto old = pack.old_winner(i)) old_winners.add(pack.tasks[i], *old);
    }
    Goals goals(pack.tasks, options, old_winners);
    TrialLog log(folder.root() / log_name);
    Tuner tuner(options, pack.config, log, old_winners, [&](const Goal &goal) {
        return std::make_unique<PackedCandidates>(*goal.task, pack.candidates[goal.index], options.input);
    });
    if (options.relay) {
        interrupt_at_end_of_input();
        log.listen([](const std::string &line) { relay(record_mark, line); });
        tuner.listen([&](const Goal &goal) {
            relay(verdict_mark, relay_text({goal.index, goal.verdict, tuner.conditions().describe()}));
        });
    }
    const std::optional<Interrupted> interrupted = tuner.run(goals);
    // The other end has all that it needs, and the warnings have been given.
    if (options.relay) return interrupted || !tuner.lacking().empty() ? 1 : 0;

    const RunEnd end{tuner.conditions().describe(), interrupted, join(tuner.lacking(), ", and ")};
    const std::vector<Verdict> verdicts = goals.verdicts();
    replace_file(folder.root() / winners_name, winners_text(pack, verdicts));
    fmt::print("{}\nKernels: {}. {}\nWrote {} and {} in {}\n", closing_table(pack.tasks, verdicts), tally(verdicts),
               end.conditions, log_name, winners_name, printable(options.output));
    conclude(goals, end);
    return 0;
}

}  // namespace pooltune::internal
