// Tables and figures for people.
#pragma once

#include <string>
#include <vector>

namespace pooltune::internal {

using Row = std::vector<std::string>;

// The first row is the heading. `alignment` has an 'l' or an 'r' for each column.
std::string format_table(const std::vector<Row> &rows, std::string_view alignment);

// Each gives "-" for a time of 0, which stands for not measured.
std::string format_time(double seconds);
std::string format_bandwidth(int64_t bytes, double seconds);  // In GB/s.
std::string format_ratio(double slower, double faster);

// "1 kernel", "2 kernels"
std::string format_count(size_t count, std::string_view noun);

}  // namespace pooltune::internal
