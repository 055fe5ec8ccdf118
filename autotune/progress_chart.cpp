#include "autotune/progress_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "autotune/table.h"
#include "schedules/knobs.h"

namespace pooltune::internal {
namespace {

constexpr double chart_width = 480, chart_height = 160;
constexpr double plot_left = 42, plot_right = 466, plot_top = 10, plot_bottom = 136;

// From 0 to a round number, in at most five steps.
struct ChartAxis {
    double step;
    int steps;
    double from, to;  // In pixels.

    ChartAxis(double most, double from, double to) : from(from), to(to) {
        most = std::clamp(most, 1e-3, 1e9);
        const double unit = std::pow(10, std::floor(std::log10(most / 5)));
        step = unit * 10;
        for (const double factor : {5, 2, 1}) {
            if (most <= 5 * unit * factor) step = unit * factor;
        }
        steps = static_cast<int>(std::ceil(most / step));
    }

    double place(double value) const { return std::lerp(from, to, std::clamp(value / (step * steps), 0.0, 1.0)); }
};

std::string chart_grid(const ChartAxis &x, const ChartAxis &y) {
    std::string svg;
    for (int i = 0; i <= y.steps; i++) {
        svg += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                           R"(<text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4:g}x</text>)",
                           plot_left, plot_right, y.place(i * y.step), plot_left - 6, i * y.step);
    }
    for (int i = 0; i <= x.steps; i++) {
        svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g} s</text>)", x.place(i * x.step),
                           plot_bottom + 18, i * x.step);
    }
    return svg;
}

std::string chart_mark(const Trial &trial, const Schedule &winner, double x, double y) {
    if (trial.outcome != Outcome::Ok) {
        return fmt::format(R"(<text class="bad" x="{:.1f}" y="{:.1f}" dy="5" text-anchor="middle">)"
                           "&#215;<title>{}: {}</title></text>",
                           x, y, to_string(trial.schedule), name(trial.outcome));
    }
    const bool won = trial.schedule == winner;
    const char *kind = trial.schedule.algorithm == Algorithm::General ? "general" : "trial";
    return fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}: {}</title></circle>)",
                       won ? "winner" : kind, x, y, won ? 5 : 3, to_string(trial.schedule), format_time(trial.seconds));
}

}  // namespace

std::string progress_chart(const std::vector<Trial> &trials, const Schedule &winner) {
    if (trials.empty()) return "";
    const auto worked = [](const Trial &trial) { return trial.outcome == Outcome::Ok && trial.score > 0; };
    const auto first = std::ranges::find_if(trials, worked);
    const auto speed = [&](const Trial &trial) { return worked(trial) ? first->score / trial.score : 0; };
    double total = 0, fastest = 1;
    for (const Trial &trial : trials) {
        total += trial.cost;
        fastest = std::max(fastest, speed(trial));
    }
    const ChartAxis x(total, plot_left, plot_right), y(fastest, plot_bottom, plot_top);

    std::string marks, line;
    double spent = 0, best = 0;
    for (const Trial &trial : trials) {
        spent += trial.cost;
        marks += chart_mark(trial, winner, x.place(spent), y.place(speed(trial))) + "\n";
        // The general kernel is timed even where pins keep it from winning.
        const bool competes = trial.schedule.algorithm != Algorithm::General || trial.schedule == winner;
        if (!competes || speed(trial) <= best) continue;
        best = speed(trial);
        line += fmt::format(fmt::runtime(line.empty() ? "M{:.1f} {:.1f}" : "H{:.1f}V{:.1f}"), x.place(spent),
                            y.place(best));
    }
    if (!line.empty()) line = fmt::format(R"(<path d="{}H{:.1f}"/>)", line, x.place(total));
    return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="Speed of each trial against time spent">)"
                       "\n{}\n{}\n{}</svg>",
                       chart_width, chart_height, chart_grid(x, y), line, marks);
}

}  // namespace pooltune::internal
