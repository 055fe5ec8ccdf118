// Between YAML text and the tree of yaml.h. Only this file's source includes yaml-cpp.
#pragma once

#include "autotune/yaml.h"

namespace pooltune::internal {

constexpr size_t max_yaml_bytes = size_t{8} << 20;
constexpr size_t max_yaml_depth = 16;
// With aliases expanded. Long text counts once more for each 64 bytes.
constexpr size_t max_yaml_values = 1'000'000;

// Both throw BadInput, also for a duplicate key and for anything past the limits above.
Yaml load_yaml(const std::string &path);
Yaml parse_yaml(const std::string &text, const std::string &file_name);

// A double-quoted scalar on one line. It reads back as `text` if that is UTF-8.
std::string yaml_quoted(const std::string &text);

}  // namespace pooltune::internal
