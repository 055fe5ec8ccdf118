#include "autotune/report_page.h"

#include <fmt/core.h>

#include <cmath>

#include "autotune/build_info.h"
#include "autotune/html.h"
#include "autotune/progress_chart.h"
#include "autotune/table.h"

namespace pooltune::internal {
namespace {

constexpr std::string_view page_head = R"html(<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>pooltune report</title>
<style>
:root { color-scheme: light dark; --faint: #5f6670; --rule: #d5d9df; --best: #0b62c4; --bad: #c2261b; }
@media (prefers-color-scheme: dark) { :root { --faint: #a2a9b3; --rule: #3d434c; --best: #6cb0ff; --bad: #ff8075; } }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 78rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.15rem; margin-top: 2rem; } h3 { font-size: 1rem; margin: 0 0 .4rem; }
a { color: var(--best); } p { margin: .4rem 0; } .faint { color: var(--faint); } .bad { color: var(--bad); }
.wide { overflow-x: auto; } table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .6rem; border-bottom: 1px solid var(--rule); text-align: left; white-space: nowrap; }
th:nth-child(n+6), td:nth-child(n+6) { text-align: right; }
td:first-child { white-space: normal; min-width: 8rem; } td:first-child, section { overflow-wrap: anywhere; }
meter { width: 4rem; margin-left: .4rem; }
section { display: flex; flex-wrap: wrap; gap: .5rem 2rem; padding: 1rem 0; border-top: 1px solid var(--rule); }
section > div { flex: 1 1 22rem; } ul { margin: .4rem 0; padding-left: 1.2rem; }
svg { flex: 0 1 30rem; align-self: start; font-size: 11px; } text { fill: var(--faint); } line { stroke: var(--rule); }
circle { fill: var(--faint); } circle.general { fill: none; stroke: var(--faint); stroke-width: 1.5; }
circle.winner { fill: var(--best); } text.bad { fill: var(--bad); font-size: 15px; }
path { fill: none; stroke: var(--best); stroke-width: 2; }
</style>
<h1>pooltune report</h1>
)html";

bool has_failed(const Trial &trial) {
    return trial.outcome != Outcome::Ok;
}

std::string overview(const std::vector<KernelHistory> &kernels) {
    size_t timed = 0, compared = 0, wrong = 0;
    double logs = 0;
    for (const KernelHistory &kernel : kernels) {
        const Winner &winner = kernel.winner;
        wrong += std::ranges::count(kernel.trials, Outcome::Wrong, &Trial::outcome);
        if (winner.seconds <= 0) continue;
        timed++;
        if (winner.general_seconds <= 0) continue;
        compared++;
        logs += std::log(winner.general_seconds / winner.seconds);
    }
    std::string html = concat("<p>", format_count(kernels.size(), "kernel"), ", ", timed, " timed.");
    if (compared > 0) {
        html +=
            concat(" In geometric mean the winners have <b>",
                   format_ratio(std::exp(logs / static_cast<double>(compared)), 1), "</b> the general kernels' speed.");
    }
    html += "</p>\n";
    if (wrong == 0) return html;
    return concat(html, "<p class=bad><b>", format_count(wrong, "candidate"),
                  " gave WRONG RESULTS and took no part.</b> That is a bug in pooltune: please report it.</p>\n");
}

std::string floor_share(const Winner &winner) {
    if (winner.floor_seconds <= 0 || winner.seconds <= 0) return "-";
    const double share = winner.floor_seconds / winner.seconds;
    return fmt::format("{:.0f}%<meter value={:.2f}></meter>", 100 * share, share);
}

std::string table_row(const KernelHistory &kernel, size_t index) {
    const auto &[workload, spec] = kernel.task;
    const Winner &winner = kernel.winner;
    const auto failed = std::ranges::count_if(kernel.trials, has_failed);
    const Row cells{concat("<a href=#k", index, ">", html_text(workload.name), "</a>"),
                    concat(name(workload.request.dtype)),
                    concat(name(workload.request.layout)),
                    concat(name(spec.pass)),
                    concat(name(spec.target)),
                    format_time(winner.seconds),
                    format_ratio(winner.general_seconds, winner.seconds),
                    format_ratio(winner.default_seconds, winner.seconds),
                    floor_share(winner),
                    concat(kernel.trials.size()),
                    failed > 0 ? concat("<b class=bad>", failed, "</b>") : "0"};
    return concat("<tr><td>", join(cells, "<td>"), "\n");
}

std::string provenance(const KernelHistory &kernel) {
    if (!kernel.key) return "The log has no search for this kernel.";
    const TrialKey &key = *kernel.key;
    std::string html = concat("Timed on ", html_text(key.device));
    if (!is_gpu(kernel.task.spec.target)) html += ", " + format_count(key.threads, "thread");
    html += concat(", ", html_text(key.cache), " cache.");
    if (kernel.winner.seconds <= 0) html += " No finished search chose this schedule.";
    if (key.generator != generator_version || key.halide != halide_version) {
        html += " Another build of pooltune made the code that was timed.";
    }
    return html;
}

std::string section(const KernelHistory &kernel, size_t index) {
    const auto &[workload, spec] = kernel.task;
    std::string failures;
    for (const Trial &trial : kernel.trials) {
        if (!has_failed(trial)) continue;
        failures += concat("<li><b class=bad>", name(trial.outcome), "</b> <code>", to_string(trial.schedule),
                           "</code>: ", html_text(trial.detail), "\n");
    }
    return concat("<section id=k", index, "><div><h3>", html_text(workload.name), " <span class=faint>",
                  name(workload.request.layout), " ", name(spec.pass), " ", name(spec.target), "</span></h3>\n<p>",
                  show_shape(workload.request.shape), " <span class=faint>", html_text(kernel.task.problem()),
                  "</span></p>\n<p>Winner: <code>", to_string(kernel.winner.schedule), "</code></p>\n<p class=faint>",
                  provenance(kernel), "</p>\n", failures.empty() ? "" : concat("<ul>", failures, "</ul>"), "</div>\n",
                  progress_chart(kernel.trials, kernel.winner.schedule), "</section>\n");
}

}  // namespace

std::string report_page(const std::vector<KernelHistory> &kernels) {
    std::string html = concat(report_mark, page_head, overview(kernels),
                              "<div class=wide><table>\n<tr><th>workload<th>dtype<th>layout<th>pass<th>target<th>time"
                              "<th>vs general<th>vs default<th>share of floor<th>trials<th>failed\n");
    for (size_t i = 0; i < kernels.size(); i++) html += table_row(kernels[i], i);
    html +=
        "</table></div>\n<p class=faint>The floor only reads and writes the kernel's bytes. A share of 100% means that "
        "the kernel is as fast as that.</p>\n<h2>Searches</h2>\n<p class=faint>Each dot is a trial, at its speed "
        "relative to the first that worked. The line is the best so far, and the large dot the winner, which a final "
        "timing chose. A ring is the general kernel, and a cross a failure. Point at one for its schedule.</p>\n";
    for (size_t i = 0; i < kernels.size(); i++) html += section(kernels[i], i);
    return html + "</html>\n";
}

}  // namespace pooltune::internal
