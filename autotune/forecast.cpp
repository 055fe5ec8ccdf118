#include "autotune/forecast.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "schedules/compile_time.h"

namespace pooltune::internal {
namespace {

// A *family* is the schedules of one algorithm and kind of lanes. These are the usual sizes of what the estimate gets
// wrong, in the logarithm of the time. Halving or doubling any one changes little.
constexpr double level_error = 1;           // The kernel's speed as a whole.
constexpr double slope_error = 0.3;         // How much of a difference in the estimate is real.
constexpr double knob_error = 0.1;          // Each knob's effect, in all families,
constexpr double family_knob_error = 0.05;  // and in one.
constexpr double family_error = 0.12;
constexpr double joint_error = 0.12;  // What knobs do only together.
constexpr double own_error = 0.025;   // What no other schedule shares, such as noise.
constexpr double joint_reach = 1.5;   // In whole ranges of a knob.
constexpr double usual_slope = 0.7;

// Each takes time in proportion to those before it. Later trials are only crossed off.
constexpr size_t most_observed = 256;
constexpr double failure_ratio = 2;  // What a failed schedule's time counts as, over the best.

double squared(double x) {
    return x * x;
}

// How badly a loser loses says little about the winners, so large ratios are pressed together.
double scaled(double ratio) {
    constexpr double knee = 0.5;
    const double logarithm = std::log(ratio);
    return logarithm <= 0 ? logarithm : knee * std::log1p(logarithm / knee);
}

std::pair<Algorithm, Lanes> family(const Schedule &schedule) {
    return {schedule.algorithm, schedule.lanes};
}

// The mean of a normal variable's positive part.
double expected_excess(double mean, double deviation) {
    const double z = mean / deviation / std::numbers::sqrt2;
    return mean * std::erfc(-z) / 2 + deviation * std::exp(-z * z) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
}

}  // namespace

Forecast::Forecast(const Space &space, const std::set<Schedule> &allowed) {
    for (size_t i = 0; i < space.all().size(); i++) {
        const Schedule &schedule = space.all()[i];
        if (schedule.algorithm == Algorithm::General || !allowed.contains(schedule)) continue;
        indices_[schedule] = points_.size();
        points_.push_back({.schedule = schedule,
                           .estimate = scaled(space.estimates()[i] / space.estimates()[0]),
                           .compile_seconds = estimated_compile_seconds(space.spec(), schedule)});
    }
    place_knobs();
    for (Point &point : points_) {
        point.mean = point.prior = usual_slope * point.estimate;
        point.variance = covariance(point, point);
    }
}

void Forecast::place_knobs() {
    for (const Knob &knob : all_knobs()) {
        std::map<std::pair<Algorithm, Lanes>, std::set<std::string, ValueOrder>> values;
        for (const Point &point : points_) values[family(point.schedule)].insert(knob.get(point.schedule));
        if (std::ranges::all_of(values, [](const auto &of_family) { return of_family.second.size() == 1; })) continue;
        for (Point &point : points_) {
            const auto &own = values.at(family(point.schedule));
            const auto rank = std::distance(own.begin(), own.find(knob.get(point.schedule)));
            point.places.push_back(own.size() == 1 ? NAN
                                                   : static_cast<double>(rank) / static_cast<double>(own.size() - 1));
        }
    }
}

double Forecast::covariance(const Point &a, const Point &b) const {
    double alike = 0;
    double apart = 0;
    for (size_t knob = 0; knob < a.places.size(); knob++) {
        const double distance = std::abs(a.places[knob] - b.places[knob]);
        if (std::isnan(distance)) continue;
        alike += std::exp(-distance);
        apart += distance;
    }
    const double any =
        squared(level_error) + squared(slope_error) * a.estimate * b.estimate + squared(knob_error) * alike;
    if (family(a.schedule) != family(b.schedule)) return any;
    return any + squared(family_error) + squared(family_knob_error) * alike +
           squared(joint_error) * std::exp(-apart / joint_reach) + (&a == &b ? squared(own_error) : 0);
}

void Forecast::expect(const Schedule &schedule) {
    const auto index = indices_.find(schedule);
    if (index == indices_.end()) return;
    Point &seen = points_[index->second];
    if (seen.taken) return;
    if (observed_.size() < most_observed) {
        const double deviation = std::sqrt(seen.variance);
        const std::vector<double> known = seen.shares;
        for (Point &point : points_) {
            if (point.taken) continue;
            const double explained = std::inner_product(known.begin(), known.end(), point.shares.begin(), 0.0);
            point.shares.push_back((covariance(point, seen) - explained) / deviation);
            point.variance -= squared(point.shares.back());
        }
        observed_.push_back(index->second);
    }
    seen.taken = true;
    to_beat_ = std::min(to_beat_, seen.mean);
}

void Forecast::learn(const std::map<Schedule, Trial> &trials) {
    // Best first, in case a resumed search has more than can be observed.
    std::multimap<double, Schedule> by_score;
    for (const auto &[schedule, trial] : trials) {
        if (indices_.contains(schedule))
            by_score.emplace(trial.outcome == Outcome::Ok ? trial.score : INFINITY, schedule);
    }
    if (by_score.empty()) return;
    for (const auto &[score, schedule] : by_score) expect(schedule);
    const double best = by_score.begin()->first;

    std::vector<double> surprises;
    const auto forecast = [&](const Point &point) {
        return std::inner_product(surprises.begin(), surprises.end(), point.shares.begin(), point.prior);
    };
    surprises.reserve(observed_.size());
    for (const size_t index : observed_) {
        const Point &point = points_[index];
        const Trial &trial = trials.at(point.schedule);
        // The stand-in for a GPU gives times of 0.
        const double ratio = trial.outcome != Outcome::Ok ? failure_ratio : best > 0 ? trial.score / best : 1;
        surprises.push_back((scaled(ratio) - forecast(point)) / point.shares.back());
    }
    for (Point &point : points_) {
        if (!point.taken) point.mean = forecast(point);
    }
    to_beat_ = 0;
}

std::optional<Schedule> Forecast::most_promising(const std::function<double(double)> &cost) const {
    std::optional<Schedule> chosen;
    double most = 0;
    for (const Point &point : points_) {
        const double price = cost(point.compile_seconds);
        if (point.taken || std::isinf(price)) continue;
        const double promise = expected_excess(to_beat_ - point.mean, std::sqrt(point.variance)) / price;
        if (chosen && !(promise > most)) continue;
        chosen = point.schedule;
        most = promise;
    }
    return chosen;
}

std::vector<Schedule> shortlist(const Space &space, size_t count) {
    std::vector<Schedule> chosen = space.all();
    std::erase(chosen, Schedule{});
    if (chosen.size() <= count) return chosen;
    Forecast forecast(space, {chosen.begin(), chosen.end()});
    chosen.resize(1);
    while (chosen.size() < count) {
        forecast.expect(chosen.back());
        chosen.push_back(forecast.most_promising([](double) { return 1.0; }).value());
    }
    return chosen;
}

}  // namespace pooltune::internal
