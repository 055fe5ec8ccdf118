#include "autotune/runner.h"

#include <fmt/core.h>

#include "autotune/child.h"
#include "autotune/packer.h"
#include "autotune/progress.h"
#include "autotune/relay.h"

namespace pooltune::internal {
namespace {

constexpr double longest_wait = 24 * 3600;  // A queue may take long. It is also the most that an option can state.
constexpr double parting_seconds = 10;
constexpr const char *nothing_measured = "Nothing was measured";
constexpr std::string_view ready_line = "pooltune-ready";

std::string measure_arguments(const CommandOptions &options) {
    std::string text = fmt::format("--relay --time-limit {:f}", options.time_limit.value_or(longest_wait));
    if (const auto budget = options.exhaustive ? longest_wait : options.budget) {
        text += fmt::format(" --budget {:f}", *budget);
    }
    if (options.timeout) text += fmt::format(" --timeout {:f}", *options.timeout);
    if (options.threads) text += " --threads " + (*options.threads == 0 ? "auto" : concat(*options.threads));
    if (options.seed) text += concat(" --seed ", *options.seed);
    return text;
}

// ssh hands its arguments to a shell and srun does not, so no quoting suits both. The runner gets the one word `sh`,
// and the script as input. A shell reads ahead, so the archive follows only once it has parsed all of the script and
// said so. One connection does everything, since a second might reach another machine.
std::string remote_script(size_t archive_bytes, const CommandOptions &options) {
    return concat(
        R"({ d=$(mktemp -d) && trap 'cd /; rm -rf "$d"' EXIT && trap 'exit 1' HUP INT TERM PIPE && cd "$d" && )",
        "echo && echo ", ready_line, " && head -c ", archive_bytes, " | tar -xmof - && ./measure ",
        measure_arguments(options), " 2>&1; exit; }\n");
}

// The pack, and the log so far, from which `measure` resumes.
std::string archive(const OutputFolder &pack_folder, const fs::path &log) {
    const fs::path archived = pack_folder.scratch() / "pack.tar";
    write_file(pack_folder.root() / log_name, fs::exists(log) ? read_file(log) : "");
    run_child({{"tar", "-cf", archived.lexically_relative(pack_folder.root()), "--exclude=.pooltune", "."},
               pack_folder.root()},
              longest_wait);
    return read_file(archived);
}

class Conversation {
public:
    Conversation(const CommandOptions &options, const Pack &pack, const std::vector<Goal *> &goals, TrialLog &log)
        : options_(options),
          pack_(pack),
          goals_(goals),
          log_(log),
          runner_({.arguments = {"sh", "-c", concat("exec ", options.runner, " sh")}, .name = options.runner}, true) {}

    RunEnd run(const std::string &archived) {
        try {
            send(archived);
            listen(longest_wait);
        } catch (const Interrupted &signal) {
            result_.interrupted = signal;
            part();
        } catch (const ChildFailed &failure) {
            result_.failure = concat("the runner ", failure.what());
            if (!heard_) throw std::runtime_error(result_.failure);
        }
        return result_;
    }

private:
    void send(const std::string &archived) {
        tell("Waiting for " + printable(options_.runner));
        runner_.send(remote_script(archived.size(), options_), longest_wait);
        for (std::optional<std::string> line; (line = runner_.read_line(longest_wait)) != ready_line;) {
            if (!line) {
                throw std::runtime_error(concat("the runner ", printable(options_.runner),
                                                " did not run `sh`, or did not pass it its standard input"));
            }
            if (!line->empty()) tell(printable(*line));
        }
        runner_.send(archived, longest_wait);
    }

    void listen(double timeout) {
        while (const std::optional<std::string> line = runner_.read_line(timeout)) {
            if (line->starts_with(record_mark)) {
                log_.append_record(line->substr(record_mark.size()));
            } else if (line->starts_with(verdict_mark)) {
                const RelayedVerdict relayed = read_relayed(line->substr(verdict_mark.size()), pack_.tasks);
                if (relayed.verdict.origin != Origin::None) goals_[relayed.index]->verdict = relayed.verdict;
                result_.conditions = printable(relayed.conditions);
                heard_ = true;
            } else if (!line->empty()) {
                tell(printable(*line));
            }
        }
    }

    // `measure` takes the end of its input as Ctrl-C, and names its best so far.
    void part() {
        runner_.end_input();
        try {
            listen(parting_seconds);
        } catch (const ChildFailed &) {
            return;  // It fails, having been interrupted.
        }
    }

    const CommandOptions &options_;
    const Pack &pack_;
    const std::vector<Goal *> &goals_;  // One for each task of the pack.
    TrialLog &log_;
    Child runner_;
    RunEnd result_{nothing_measured};
    bool heard_ = false;
};

}  // namespace

RunEnd tune_remotely(const CommandOptions &options, const Config &config, const OutputFolder &folder, TrialLog &log,
                     Goals &goals) {
    Pack pack = current_pack(config, {});
    std::vector<Goal *> selected;
    for (Goal &goal : goals) {
        if (!goal.selected) continue;
        selected.push_back(&goal);
        pack.tasks.push_back(*goal.task);
        pack.old_winners.push_back(goal.old_winner ? settings(*goal.old_winner) : Settings{});
    }
    if (selected.empty()) return {nothing_measured};
    const OutputFolder pack_folder(folder.pack());
    write_pack(pack, pack_folder, options);
    const std::string archived = archive(pack_folder, folder.root() / log_name);
    return Conversation(options, pack, selected, log).run(archived);
}

}  // namespace pooltune::internal
