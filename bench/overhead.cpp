// What the runtime costs besides pooling.
#include <benchmark/benchmark.h>

#include <array>

#include "pooltune/pooltune.hpp"

namespace {

void call_on_tiny_tensor(benchmark::State &state) {
    const pooltune::Plan plan = pooltune::Context().plan({.shape = {1, 1, 4, 4}, .kernel = {2}, .stride = {2}});
    const std::array<float, 16> x{};
    std::array<float, 4> y{};
    for ([[maybe_unused]] auto iteration : state) plan.forward({.x = x.data(), .y = y.data()});
}

void create_plan(benchmark::State &state) {
    const pooltune::Context context;
    const pooltune::Problem stem{.shape = {32, 64, 112, 112}, .kernel = {3}, .stride = {2}, .padding = {1}};
    for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(context.plan(stem));
}

BENCHMARK(call_on_tiny_tensor)->Name("overhead/call");
BENCHMARK(create_plan)->Name("overhead/plan");

}  // namespace
