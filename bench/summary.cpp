#include "bench/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "autotune/conditions.h"
#include "autotune/table.h"
#include "problem/text.h"
#include "runtime/thread_pool.h"

namespace pooltune::internal {
namespace {

using Json = nlohmann::ordered_json;

// One of our contenders over one layout and pass, over one kind, or over all.
struct Standing {
    std::string contender, layout = "all", pass = "all", kind = "all";
    size_t cases = 0, judged = 0;  // That it ran, and that a peer ran too.
    double gain = 0;               // The fastest peer's time over its own.
    double over_floor = 0;
    double over_tuned = 0;  // Where there is a tuned kernel.
    double worst_gain = 0;
    std::string worst_case{};
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Standing, contender, layout, pass, kind, cases, judged, gain, over_floor, over_tuned,
                                   worst_gain, worst_case)

// 0 if there are none.
double geometric_mean(const std::vector<double> &ratios) {
    double logarithms = 0;
    for (const double ratio : ratios) logarithms += std::log(ratio);
    return ratios.empty() ? 0 : std::exp(logarithms / static_cast<double>(ratios.size()));
}

Standing judge(Standing standing, const std::vector<MeasuredCase> &cases) {
    std::vector<double> gains, over_floor, over_tuned;
    for (const MeasuredCase &each : cases) {
        const bool belongs = (standing.kind == "all" || standing.kind == each.job.kind()) &&
                             (standing.layout == "all" ||
                              (standing.layout == name(each.job.request.layout) && standing.pass == each.job.step()));
        const double own = each.times.time(standing.contender);
        if (!belongs || own == 0) continue;
        over_floor.push_back(own / each.times.time("floor"));
        if (const double tuned = each.times.time("tuned"); tuned > 0) over_tuned.push_back(own / tuned);
        if (each.times.fastest_peer.empty()) continue;
        gains.push_back(each.times.time(each.times.fastest_peer) / own);
        if (gains.size() > 1 && gains.back() >= standing.worst_gain) continue;
        standing.worst_gain = gains.back();
        standing.worst_case = each.id();
    }
    standing.cases = over_floor.size();
    standing.judged = gains.size();
    standing.gain = geometric_mean(gains);
    standing.over_floor = geometric_mean(over_floor);
    standing.over_tuned = geometric_mean(over_tuned);
    return standing;
}

std::vector<Standing> standings(const std::vector<MeasuredCase> &cases) {
    std::set<std::string> kinds;
    for (const MeasuredCase &each : cases) kinds.insert(each.job.kind());
    const auto passes = names(Pass{});
    std::vector<std::string_view> steps(passes.begin(), passes.end());
    steps.insert(steps.end(), {name(Conversion::ToIndices), name(Conversion::FromIndices)});
    std::vector<Standing> all;
    for (const char *contender : our_names) {
        for (const Layout layout : {Layout::ChannelsFirst, Layout::ChannelsLast}) {
            for (const std::string_view step : steps) {
                all.push_back(judge({contender, std::string(name(layout)), std::string(step)}, cases));
            }
        }
        for (const std::string &kind : kinds) all.push_back(judge({.contender = contender, .kind = kind}, cases));
        all.push_back(judge({contender}, cases));
    }
    std::erase_if(all, [](const Standing &standing) { return standing.cases == 0; });
    return all;
}

std::string case_table(const std::vector<MeasuredCase> &cases, const BenchSetup &setup) {
    std::vector<std::string> columns(our_names.begin(), our_names.end());
    for (const Peer &peer : setup.peers) columns.push_back(peer.name);
    columns.emplace_back("floor");
    std::erase_if(columns, [&](const std::string &contender) {
        return std::ranges::none_of(cases, [&](const MeasuredCase &each) { return each.times.time(contender) > 0; });
    });
    if (columns.empty()) return "";

    std::vector<Row> rows{{"case"}};
    rows[0].insert(rows[0].end(), columns.begin(), columns.end());
    rows[0].insert(rows[0].end(), {"peer/ours", "ours/floor", "fastest peer"});
    for (const MeasuredCase &each : cases) {
        const Comparison &times = each.times;
        Row &row = rows.emplace_back(Row{each.id()});
        for (const std::string &contender : columns) {
            row.push_back(times.time(contender) > 0 ? fmt::format("{:.2f}", times.time(contender) * 1e6) : "-");
        }
        const double ours = times.time(*std::ranges::find_if(our_names, [&](auto own) { return times.time(own) > 0; }));
        const std::string &peer = times.fastest_peer;
        row.insert(row.end(), {format_ratio(times.time(peer), ours), format_ratio(ours, times.time("floor")),
                               peer.empty() ? "-" : concat(peer, " (", times.routes.at(peer), ")")});
    }
    return concat("\nMicroseconds per call. Ours is the first of tuned, default and general.\n",
                  format_table(rows, concat("l", std::string(columns.size(), 'r'), "rrl")));
}

std::string standing_table(const std::vector<MeasuredCase> &cases) {
    std::vector<Row> rows{
        {"ours", "layout", "pass", "kind", "cases", "peer/ours", "ours/floor", "ours/tuned", "worst", "worst case"}};
    for (const Standing &s : standings(cases)) {
        const std::string count =
            s.judged == s.cases ? concat(s.cases) : concat(s.cases, " (", s.judged, " with a peer)");
        rows.push_back({s.contender, s.layout, s.pass, s.kind, count, format_ratio(s.gain, 1),
                        format_ratio(s.over_floor, 1), format_ratio(s.over_tuned, 1), format_ratio(s.worst_gain, 1),
                        s.worst_case});
    }
    if (rows.size() == 1) return "";
    return concat("\nGeometric means of time ratios, each case against its own fastest peer.\n",
                  format_table(rows, "llllrrrrrl"));
}

struct CostRange {
    std::string figure;
    size_t cases = 0;
    double median = 0, worst = 0;
    std::string worst_case{};
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CostRange, figure, cases, median, worst, worst_case)

std::vector<CostRange> cost_ranges(const std::vector<MeasuredCase> &cases) {
    std::vector<CostRange> ranges;
    for (const char *figure : cost_names) {
        std::vector<std::pair<double, std::string>> values;
        for (const MeasuredCase &each : cases) {
            if (each.costs.contains(figure)) values.emplace_back(each.costs.at(figure), each.id());
        }
        if (values.empty()) continue;
        std::ranges::sort(values);
        ranges.push_back(
            {figure, values.size(), values[values.size() / 2].first, values.back().first, values.back().second});
    }
    return ranges;
}

std::string cost_tables(const std::vector<MeasuredCase> &cases) {
    const auto number = [](double value) { return fmt::format("{:.2f}", value); };
    std::vector<Row> ranges{{"figure", "cases", "median", "worst", "worst case"}};
    for (const CostRange &range : cost_ranges(cases)) {
        ranges.push_back(
            {range.figure, concat(range.cases), number(range.median), number(range.worst), range.worst_case});
    }
    if (ranges.size() == 1) return "";
    std::vector<Row> rows{{"case"}};
    rows[0].insert(rows[0].end(), cost_names.begin(), cost_names.end());
    for (const MeasuredCase &each : cases) {
        Row &row = rows.emplace_back(Row{each.id()});
        for (const char *figure : cost_names) {
            row.push_back(each.costs.contains(figure) ? number(each.costs.at(figure)) : "-");
        }
    }
    return concat("\n", format_table(rows, concat("l", std::string(cost_names.size(), 'r'))), "\n",
                  format_table(ranges, "lrrrl"));
}

// Empty if the machine was idle.
std::string load_warning(const BenchResults &results) {
    if (results.other_load < 0.1) return "";
    return fmt::format("Other processes kept {:.2f} CPUs busy, which slows threaded peers far more than pooltune.",
                       results.other_load);
}

Json conditions(const BenchSetup &setup) {
    Json versions{{"pooltune", POOLTUNE_VERSION}};
    for (const Peer &peer : setup.peers) versions[peer.name] = peer.version;
    return {{"cpu", Conditions({}, {}).device(host_target()).name},
            {"cpus", available_threads()},
            {"best_target", name(host_target())},
            {"target", name(setup.target)},
            {"threads", setup.threads},
            {"cache", name(setup.cache)},
            {"versions", versions}};
}

}  // namespace

std::string MeasuredCase::id() const {
    return concat(workload, "/", name(job.request.layout), "/", job.step());
}

std::string summary_tables(const BenchResults &results, const BenchSetup &setup) {
    std::string text =
        concat(case_table(results.cases, setup), standing_table(results.cases), cost_tables(results.cases), "\n");
    for (const MeasuredCase &each : results.cases) {
        for (const std::string &note : each.times.notes) text += concat("Left out of ", each.id(), ": ", note, "\n");
    }
    for (const std::string &failure : results.failures) text += concat("FAILED ", failure, "\n");
    const Json facts = conditions(setup).flatten();
    for (const auto &[path, value] : facts.items()) {
        text += concat(path.substr(path.rfind('/') + 1), ": ",
                       value.is_string() ? value.get<std::string>() : value.dump(), "\n");
    }
    const std::string warning = load_warning(results);
    return warning.empty() ? text : concat(text, "\nWARNING: ", warning, "\n");
}

std::string summary_json(const BenchResults &results, const BenchSetup &setup) {
    Json cases = Json::array();
    for (const MeasuredCase &each : results.cases) {
        cases.push_back({{"workload", each.workload},
                         {"layout", name(each.job.request.layout)},
                         {"pass", each.job.step()},
                         {"kind", each.job.kind()},
                         {"seconds", each.times.seconds},
                         {"routes", each.times.routes},
                         {"fastest_peer", each.times.fastest_peer},
                         {"notes", each.times.notes},
                         {"costs", each.costs}});
    }
    const Json all{{"command", results.command},
                   {"config", results.config},
                   {"conditions", conditions(setup)},
                   {"standings", nlohmann::json(standings(results.cases))},
                   {"costs", nlohmann::json(cost_ranges(results.cases))},
                   {"failures", results.failures},
                   {"other_load", results.other_load},
                   {"warning", load_warning(results)},
                   {"cases", cases}};
    return all.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace pooltune::internal
