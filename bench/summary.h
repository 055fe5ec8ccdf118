// The tables that close a benchmark run.
#pragma once

#include <vector>

#include "bench/comparison.h"

namespace pooltune::internal {

struct ComparedCase {
    std::string workload;  // Printable.
    Layout layout;
    Pass pass;
    Comparison times;
};

// A row for each case, then geometric means for each layout and pass.
std::string summary_tables(const std::vector<ComparedCase> &cases);

}  // namespace pooltune::internal
