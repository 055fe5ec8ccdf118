#include "layers.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <limits>
#include <numeric>
#include <random>

namespace {

using Tensor = std::vector<float>;

// A 3 x 3 maximum with stride 2 and padding 1, from 112 x 112 planes to 56 x 56.
void plain_stem(const Tensor &x, Tensor &y) {
    for (size_t i = 0; i < y.size(); i++) {
        const float *plane = &x[i / 56 / 56 * 112 * 112];
        const int row = static_cast<int>(i / 56 % 56) * 2;
        const int column = static_cast<int>(i % 56) * 2;
        float best = -std::numeric_limits<float>::infinity();
        for (int r = std::max(row - 1, 0); r <= row + 1; r++) {
            for (int c = std::max(column - 1, 0); c <= column + 1; c++) best = std::max(best, plane[r * 112 + c]);
        }
        y[i] = best;
    }
}

// The mean of each 7 x 7 plane.
void plain_head(const Tensor &x, Tensor &y) {
    for (size_t i = 0; i < y.size(); i++) {
        const float *plane = &x[i * 49];
        y[i] = std::accumulate(plane, plane + 49, 0.0F) / 49;
    }
}

Tensor random_tensor(const std::vector<int64_t> &shape) {
    Tensor tensor(std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>()));
    std::minstd_rand engine;
    std::uniform_real_distribution<float> value(-1, 1);
    for (float &element : tensor) element = value(engine);
    return tensor;
}

double median_microseconds(const std::function<void()> &run) {
    using Clock = std::chrono::steady_clock;
    std::vector<double> times;
    for (const auto end = Clock::now() + std::chrono::milliseconds(100); times.size() < 5 || Clock::now() < end;) {
        const auto start = Clock::now();
        run();
        times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

void run_layer(const pooltune::Context &context, const std::string &name, pooltune::Problem problem,
               void (*plain)(const Tensor &, Tensor &), float tolerance) {
    problem.passes = {pooltune::Pass::Forward};
    const pooltune::Plan plan = context.plan(problem);
    std::printf("%s: %s", name.c_str(), plan.explain().c_str());

    const Tensor x = random_tensor(problem.shape);
    Tensor y(plan.output_elements(), std::numeric_limits<float>::quiet_NaN());
    Tensor expected(y.size());
    const pooltune::Call call{.x = x.data(), .y = y.data()};
    plan.forward(call);
    plain(x, expected);
    if (!std::equal(y.begin(), y.end(), expected.begin(),
                    [&](float a, float b) { return std::abs(a - b) <= tolerance; })) {
        throw std::runtime_error(name + " differs from plain loops");
    }
    std::printf("  all %zu outputs match plain loops\n", y.size());

    const pooltune::Plan untuned = pooltune::Context({.threads = context.threads()}).plan(problem);
    std::printf("  %9.1f us  plain loops, on one thread\n", median_microseconds([&] { plain(x, expected); }));
    std::printf("  %9.1f us  with no tuning\n", median_microseconds([&] { untuned.forward(call); }));
    std::printf("  %9.1f us  this plan\n\n", median_microseconds([&] { plan.forward(call); }));
}

}  // namespace

void run_layers(const pooltune::Context &context) {
    using pooltune::Op;
    run_layer(context, "stem",
              {.op = Op::Max, .shape = {1, 64, 112, 112}, .kernel = {3, 3}, .stride = {2, 2}, .padding = {1, 1}},
              plain_stem, 0);
    run_layer(context, "head", {.op = Op::Avg, .shape = {1, 2048, 7, 7}, .window = pooltune::Window::Global},
              plain_head, 1e-5F);
}
