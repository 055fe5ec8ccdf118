#include "bench/summary.h"

#include <fmt/format.h>

#include <cmath>

namespace pooltune::internal {
namespace {

using Time = std::optional<double> Comparison::*;

std::string microseconds(std::optional<double> seconds) {
    return seconds ? fmt::format("{:.1f}", *seconds * 1e6) : "-";
}

// The geometric mean over the cases that have both times. If some do not, it says how many do.
std::string ratio(const std::vector<ComparedCase> &cases, Time numerator, Time denominator) {
    double logarithms = 0;
    size_t count = 0;
    for (const ComparedCase &each : cases) {
        const std::optional<double> above = each.times.*numerator;
        const std::optional<double> below = each.times.*denominator;
        if (!above || !below) continue;
        logarithms += std::log(*above / *below);
        count++;
    }
    if (count == 0) return "-";
    const std::string mean = fmt::format("{:.2f}", std::exp(logarithms / static_cast<double>(count)));
    return count == cases.size() ? mean : fmt::format("{} (of {})", mean, count);
}

std::string case_table(const std::vector<ComparedCase> &cases) {
    size_t width = 8;
    for (const ComparedCase &each : cases) width = std::max(width, each.workload.size());
    constexpr std::string_view row = "{:{}} {:14} {:16} {:>9} {:>9} {:>9} {:>9} {:>11} {:>10}\n";
    std::string text = "Microseconds per call. Ours is the tuned kernel, or else the general one.\n";
    text += fmt::format(row, "workload", width, "layout", "pass", "tuned", "general", "oneDNN", "floor", "oneDNN/ours",
                        "ours/floor");
    for (const ComparedCase &each : cases) {
        const Comparison &times = each.times;
        const Time ours = times.tuned ? &Comparison::tuned : &Comparison::general;
        text += fmt::format(row, each.workload, width, name(each.layout), name(each.pass), microseconds(times.tuned),
                            microseconds(times.general), microseconds(times.onednn), microseconds(times.floor),
                            ratio({each}, &Comparison::onednn, ours), ratio({each}, ours, &Comparison::floor));
    }
    return text;
}

std::string mean_table(const std::vector<ComparedCase> &cases) {
    constexpr std::string_view row = "{:14} {:16} {:>5} {:>14} {:>14} {:>14} {:>14}\n";
    std::string text = "Geometric means of time ratios.\n";
    text +=
        fmt::format(row, "layout", "pass", "cases", "oneDNN/tuned", "tuned/floor", "oneDNN/general", "general/floor");
    const auto add = [&](std::string_view layout, std::string_view pass, const std::vector<ComparedCase> &group) {
        if (group.empty()) return;
        text += fmt::format(row, layout, pass, group.size(), ratio(group, &Comparison::onednn, &Comparison::tuned),
                            ratio(group, &Comparison::tuned, &Comparison::floor),
                            ratio(group, &Comparison::onednn, &Comparison::general),
                            ratio(group, &Comparison::general, &Comparison::floor));
    };
    for (const Layout layout : {Layout::ChannelsFirst, Layout::ChannelsLast}) {
        for (const Pass pass : all_passes) {
            std::vector<ComparedCase> group = cases;
            std::erase_if(group, [&](const ComparedCase &each) { return each.layout != layout || each.pass != pass; });
            add(name(layout), name(pass), group);
        }
    }
    add("all", "all", cases);
    return text;
}

}  // namespace

std::string summary_tables(const std::vector<ComparedCase> &cases) {
    return cases.empty() ? "" : fmt::format("\n{}\n{}", case_table(cases), mean_table(cases));
}

}  // namespace pooltune::internal
