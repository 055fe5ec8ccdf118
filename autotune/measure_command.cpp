// A pack's `measure`: searches among the packed candidates, sharing a time limit among the kernels.
#include <fmt/core.h>

#include <csignal>
#include <set>

#include "autotune/interrupt.h"
#include "autotune/output_folder.h"
#include "autotune/pack.h"
#include "autotune/searcher.h"
#include "autotune/table.h"
#include "problem/json.h"

namespace pooltune::internal {
namespace {

constexpr double default_time_limit = 600;
constexpr double planned_part = 0.95;  // Of the limit, so that the last kernel's search can run over.
constexpr const char *winners_name = "winners.json";

class PackedCandidates final : public Candidates {
public:
    PackedCandidates(const KernelTask &task, fs::path folder) : task_(task), folder_(std::move(folder)) {}

    void compile(const std::vector<Schedule> &) override {}
    fs::path library(const Schedule &schedule) override {
        fs::path path = folder_ / candidate_file({task_, schedule});
        if (!fs::exists(path)) throw CandidateFault{Outcome::NotBuilt, printable(path.string()) + " is missing"};
        return path;
    }

private:
    const KernelTask &task_;
    fs::path folder_;
};

class Measurer {
public:
    Measurer(const CommandOptions &options, const Pack &pack, const OutputFolder &folder)
        : options_(options),
          pack_(pack),
          conditions_(pack.config, options),
          budget_(options.budget.value_or(pack.config.budget_seconds)),
          log_(folder.root() / log_name),
          searcher_(conditions_, log_, options.timeout),
          verdicts_(pack.tasks.size()) {
        std::map<std::pair<std::string, Pins>, size_t> firsts;
        for (const KernelTask &task : pack.tasks) {
            const size_t first =
                firsts.emplace(std::pair(task.identity(), task.workload.search), first_of_.size()).first->second;
            first_of_.push_back(first);
            if (matches(task.workload, options.only)) selected_.insert(first);
        }
    }

    // If it throws, verdicts() still has the best that is known.
    void run(double deadline) {
        std::vector<size_t> fresh, continued;
        for (size_t i = 0; i < pack_.tasks.size(); i++) {
            if (first_of_[i] != i) continue;
            const KernelTask &task = pack_.tasks[i];
            const std::optional<Winner> logged = log_.winner(conditions_.key(task), task.spec);
            if (logged) verdicts_[i] = {Origin::Unchanged, *logged};
            if (!selected_.contains(i)) continue;
            if (const std::string &lacking = conditions_.device(task.spec.target).lacking; !lacking.empty()) {
                lacking_.insert(lacking);
            } else if (!logged || logged->budget < budget_) {
                (logged ? continued : fresh).push_back(i);
            }
        }
        // A first winner is worth more than a better one.
        Progress progress("measuring", fresh.size() + continued.size());
        share_time(fresh, deadline, progress);
        share_time(continued, deadline, progress);
    }

    std::vector<Verdict> verdicts() const {
        std::vector<Verdict> all;
        for (const size_t first : first_of_) all.push_back(verdicts_[first]);
        return all;
    }

    const Conditions &conditions() const { return conditions_; }
    const Searcher &searcher() const { return searcher_; }
    // Why some targets were passed over.
    const std::set<std::string> &lacking() const { return lacking_; }

private:
    // What one search leaves unused goes to those after it. Starting a worker is no part of a search's budget, and
    // takes long on a GPU, so each share is cut by how far the searches so far ran over theirs.
    void share_time(const std::vector<size_t> &indices, double deadline, Progress &progress) {
        double overrun = 0;
        for (size_t done = 0; done < indices.size(); done++) {
            const size_t i = indices[done];
            const double start = clock_seconds();
            const double even = (deadline - start) / static_cast<double>(indices.size() - done);
            const double share = std::clamp(even - overrun / std::max<double>(done, 1), 0.0, budget_);
            progress.show(pack_.tasks[i].label());
            search(i, share, progress);
            progress.advance(concat(pack_.tasks[i].label(), ": ", summary(verdicts_[i])));
            overrun += std::max(clock_seconds() - start - share, 0.0);
        }
    }

    void search(size_t index, double share, Progress &progress) {
        const KernelTask &task = pack_.tasks[index];
        std::set<Schedule> packed{Schedule{}};
        for (const Settings &stored : pack_.candidates[index]) packed.insert(from_settings(task.spec, stored));
        double spent = 0;
        for (const Trial &trial : log_.trials(conditions_.key(task), task.spec)) spent += trial.cost;
        PackedCandidates candidates(task, options_.input);
        searcher_.search(task, candidates, {.budget = std::min(spent + share, budget_), .only = packed}, progress,
                         verdicts_[index]);
    }

    const CommandOptions &options_;
    const Pack &pack_;
    Conditions conditions_;
    double budget_;
    TrialLog log_;
    Searcher searcher_;
    std::vector<size_t> first_of_;  // For each task, the first with its identity and pins, whose search serves both.
    std::set<size_t> selected_;     // By --only.
    std::vector<Verdict> verdicts_;
    std::set<std::string> lacking_;
};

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
    const double limit = options.time_limit.value_or(default_time_limit);
    const double deadline = clock_seconds() + planned_part * limit;
    interrupt_after(limit);
    Pack pack = read_pack(options.input);
    if (!pack.is_current()) throw BadInput(concat(manifest_name, " is from another build of pooltune: pack again"));
    for (const KernelTask &task : pack.tasks) pack.config.workloads.push_back(task.workload);
    if (!pack.tasks.empty()) require_match(pack.config, options.only);
    const OutputFolder folder(options.output);
    // So that the defaults can be run even if this process is killed.
    if (!fs::exists(folder.root() / winners_name)) {
        replace_file(folder.root() / winners_name, winners_text(pack, std::vector<Verdict>(pack.tasks.size())));
    }

    Measurer measurer(options, pack, folder);
    std::optional<Interrupted> interrupted;
    try {
        measurer.run(deadline);
    } catch (const Interrupted &signal) {
        if (signal.signal != SIGALRM) interrupted = signal;
        warn(concat(interrupted ? "interrupted" : "the time limit has passed", ". The same command resumes."));
    }

    const std::vector<Verdict> verdicts = measurer.verdicts();
    replace_file(folder.root() / winners_name, winners_text(pack, verdicts));
    fmt::print("{}\nKernels: {}. {}\nWrote {} and {} in {}\n", closing_table(pack.tasks, verdicts), tally(verdicts),
               measurer.conditions().describe(), log_name, winners_name, printable(options.output));
    std::fflush(stdout);
    measurer.searcher().warn_of_wrong_results();
    if (interrupted) throw Interrupted(*interrupted);
    if (!measurer.lacking().empty()) throw std::runtime_error(join(measurer.lacking(), ", and "));
    refuse_failures(verdicts);
    return 0;
}

}  // namespace pooltune::internal
