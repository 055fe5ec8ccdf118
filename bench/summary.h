// A run's results: means and worst cases, as tables and as JSON. bench/README.md describes both.
#pragma once

#include "bench/costs.h"

namespace pooltune::internal {

// It has either `times` or `costs`.
struct MeasuredCase {
    std::string workload;  // Printable, and with its dtype unless that is f32.
    Job job;
    Comparison times{};
    Costs costs{};

    std::string id() const;
};

struct BenchResults {
    std::string command, config;  // Printable.
    std::vector<MeasuredCase> cases{};
    std::vector<std::string> failures{};
    double other_load = 0;  // The CPUs that other processes kept busy, on average.
};

std::string summary_tables(const BenchResults &results, const BenchSetup &setup);
std::string summary_json(const BenchResults &results, const BenchSetup &setup);

}  // namespace pooltune::internal
