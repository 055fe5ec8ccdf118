#include "autotune/tune_report.h"

#include <algorithm>

#include "autotune/table.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

const char *describe(Origin origin) {
    switch (origin) {
        case Origin::None: return "not tuned";
        case Origin::Searched: return "tuned";
        case Origin::Unchanged: return "unchanged";
        case Origin::Kept: return "kept from an earlier run";
        case Origin::Partial: return "best so far";
        case Origin::Untimed: return "default, not timed or verified here";
        case Origin::Rehearsed: return "verified on the stand-in, not timed";
        case Origin::Unmeasured: return "default, not measured";
        case Origin::Failed: return "with no working candidate";
    }
    return "";
}

std::string schedule_cell(const Verdict &verdict) {
    if (verdict.origin == Origin::None) return concat("(", describe(verdict.origin), ")");
    const std::string schedule = to_string(verdict.winner.schedule);
    return verdict.winner.seconds > 0 ? schedule : concat(schedule, " (", describe(verdict.origin), ")");
}

}  // namespace

std::string closing_table(const std::vector<KernelTask> &tasks, const std::vector<Verdict> &verdicts) {
    std::vector<Row> rows{{"workload", "layout", "pass", "target", "time", "GB/s", "vs general", "schedule"}};
    for (size_t i = 0; i < tasks.size(); i++) {
        const auto &[workload, spec] = tasks[i];
        const Winner &winner = verdicts[i].winner;
        rows.push_back({printable(workload.name), concat(name(workload.request.layout)), concat(name(spec.pass)),
                        concat(name(spec.target)), format_time(winner.seconds),
                        format_bandwidth(tasks[i].bytes_moved(), winner.seconds),
                        format_ratio(winner.general_seconds, winner.seconds), schedule_cell(verdicts[i])});
    }
    return format_table(rows, "llllrrrl");
}

std::string tally(const std::vector<Verdict> &verdicts) {
    std::map<Origin, size_t> counts;
    for (const Verdict &verdict : verdicts) counts[verdict.origin]++;
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto &[origin, count] : counts) parts.push_back(concat(count, " ", describe(origin)));
    return parts.empty() ? "none needed" : join(parts, "; ");
}

void refuse_failures(const std::vector<Verdict> &verdicts) {
    const auto failed =
        std::count_if(verdicts.begin(), verdicts.end(), [](auto &v) { return v.origin == Origin::Failed; });
    if (failed > 0) throw std::runtime_error(concat("no candidate worked for ", format_count(failed, "kernel")));
}

std::string summary(const Verdict &verdict) {
    const Winner &winner = verdict.winner;
    if (winner.seconds == 0) return describe(verdict.origin);
    return concat(format_time(winner.seconds), ", ", format_ratio(winner.general_seconds, winner.seconds),
                  " the general kernel's speed",
                  verdict.repeated_timings > 0
                      ? concat(" (repeated ", format_count(verdict.repeated_timings, "disturbed timing"), ")")
                      : "");
}

}  // namespace pooltune::internal
