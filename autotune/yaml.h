// A YAML file as a plain tree whose nodes know where they were written, with aliases and merge keys expanded.
// Every accessor throws BadInput with the file, the line, the key, the value and the rule.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "autotune/message.h"
#include "problem/names.h"

namespace pooltune::internal {

using Words = std::vector<std::string_view>;

struct Yaml {
    enum class Kind { Null, Scalar, List, Map };

    Kind kind = Kind::Null;
    std::shared_ptr<const std::string> file{};
    int line = 1;
    std::string key{};  // In the enclosing map. A list's items have the list's key.
    std::string scalar{};
    std::vector<Yaml> children{};

    // "file:line"
    std::string where() const;
    // Says "KEY is VALUE, but RULE".
    [[noreturn]] void refuse(std::string_view rule) const;
    [[noreturn]] void fail(std::string_view message) const;

    // Requires a map with no other keys than `known`.
    void check_keys(const Words &known) const;
    const std::vector<Yaml> &entries() const;
    const Yaml *find(std::string_view name) const;
    const Yaml &at(std::string_view name) const;

    // One or more values. Anything but a list stands for a list of one.
    std::span<const Yaml> items() const;

    bool is(std::string_view word) const { return kind == Kind::Scalar && scalar == word; }
    const std::string &text() const;
    int64_t integer() const;
    bool boolean() const;
    // The value's index in `choices`.
    size_t one_of(const Words &choices) const;

    template <Named Enum>
    Enum choice() const {
        const auto all = names(Enum{});
        return static_cast<Enum>(one_of({all.begin(), all.end()}));
    }
};

// The whole of `text` as a decimal number, if it is one. Leading zeros do not make it octal.
std::optional<int64_t> to_integer(std::string_view text);
std::optional<double> to_number(std::string_view text);

}  // namespace pooltune::internal
