// Counts and times as configs and options spell them. Each function throws BadInput, and calls the value `key`.
#pragma once

#include <cstdint>
#include <string_view>

namespace pooltune::internal {

// 0 is `auto`.
int parse_threads(std::string_view text, std::string_view key);
// In seconds.
double parse_budget(std::string_view text, std::string_view key);
int parse_count(std::string_view text, std::string_view key);
int64_t parse_seed(std::string_view text, std::string_view key);

struct Shard {
    int number, count;  // `number` starts at 1.
};
Shard parse_shard(std::string_view text, std::string_view key);

}  // namespace pooltune::internal
