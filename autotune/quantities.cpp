#include "autotune/quantities.h"

#include <algorithm>
#include <map>

#include "autotune/yaml.h"
#include "problem/text.h"

namespace pooltune::internal {

int parse_threads(std::string_view text, std::string_view key) {
    constexpr int most = 256;
    if (text == "auto") return 0;
    const int64_t count = to_integer(text).value_or(0);
    if (count < 1 || count > most) {
        throw BadInput(concat(key, " is ", excerpt(text), ", but it must be auto or a whole number from 1 to ", most));
    }
    return static_cast<int>(count);
}

double parse_budget(std::string_view text, std::string_view key) {
    static const std::map<std::string_view, double> units{{"", 1},   {"ms", 1e-3}, {"s", 1},
                                                          {"m", 60}, {"min", 60},  {"h", 3600}};
    const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto number = to_number(text.substr(0, digits));
    const auto unit = units.find(text.substr(std::min(text.find_first_not_of(' ', digits), text.size())));
    if (!number || unit == units.end() || *number * unit->second > 24 * 3600) {
        throw BadInput(
            concat(key, " is ", excerpt(text), ", but it must be a time up to 24h, such as 500ms, 5s or 2m"));
    }
    return *number * unit->second;
}

int parse_count(std::string_view text, std::string_view key) {
    constexpr int most = 10000;
    const int64_t count = to_integer(text).value_or(0);
    if (count < 1 || count > most) {
        throw BadInput(concat(key, " is ", excerpt(text), ", but it must be a whole number from 1 to ", most));
    }
    return static_cast<int>(count);
}

int64_t parse_seed(std::string_view text, std::string_view key) {
    const int64_t seed = to_integer(text).value_or(-1);
    if (seed < 0)
        throw BadInput(
            concat(key, " is ", excerpt(text), ", but it must be a whole number, at least 0 and below 2^63"));
    return seed;
}

Shard parse_shard(std::string_view text, std::string_view key) {
    constexpr int most = 10000;
    const size_t slash = text.find('/');
    const int64_t number = to_integer(text.substr(0, slash)).value_or(0);
    const int64_t count = slash == std::string_view::npos ? 0 : to_integer(text.substr(slash + 1)).value_or(0);
    if (number < 1 || number > count || count > most) {
        throw BadInput(concat(key, " is ", excerpt(text),
                              ", but it must be I/N, such as 2/8, with I from 1 to N and N at most ", most));
    }
    return {static_cast<int>(number), static_cast<int>(count)};
}

}  // namespace pooltune::internal
