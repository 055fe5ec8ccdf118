#include "autotune/yaml.h"

#include <algorithm>
#include <cctype>

#include "problem/text.h"

namespace pooltune::internal {
namespace {

std::string show(const Yaml &node) {
    if (node.kind == Yaml::Kind::Scalar) return node.scalar;
    if (node.kind == Yaml::Kind::Null) return "empty";
    const bool map = node.kind == Yaml::Kind::Map;
    std::vector<std::string> parts;
    for (const Yaml &child : node.children) parts.push_back(map ? concat(child.key, ": ", show(child)) : show(child));
    return concat(map ? "{" : "[", join(parts, ", "), map ? "}" : "]");
}

bool contains(const Words &words, std::string_view word) {
    return std::find(words.begin(), words.end(), word) != words.end();
}

template <class Number>
std::optional<Number> parse(std::string_view text) {
    if (text.starts_with('+')) text.remove_prefix(1);
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<int64_t> to_integer(std::string_view text) {
    return parse<int64_t>(text);
}

std::optional<double> to_number(std::string_view text) {
    return parse<double>(text);
}

std::string Yaml::where() const {
    return concat(printable(*file), ":", line);
}

void Yaml::fail(std::string_view message) const {
    throw BadInput(concat(where(), ": ", message));
}

void Yaml::refuse(std::string_view rule) const {
    fail(concat(key.empty() ? "the file" : excerpt(key), " is ", excerpt(show(*this)), ", but ", rule));
}

const std::vector<Yaml> &Yaml::entries() const {
    if (kind != Kind::Map) refuse("it must hold `key: value` pairs");
    return children;
}

void Yaml::check_keys(const Words &known) const {
    for (const Yaml &entry : entries()) {
        if (contains(known, entry.key)) continue;
        entry.fail(concat("unknown key ", excerpt(entry.key), " (the keys here are ", join(known, ", "), ")",
                          suggestion(entry.key, known)));
    }
}

const Yaml *Yaml::find(std::string_view name) const {
    for (const Yaml &entry : entries()) {
        if (entry.key == name) return &entry;
    }
    return nullptr;
}

const Yaml &Yaml::at(std::string_view name) const {
    const Yaml *entry = find(name);
    if (entry == nullptr) fail(concat(name, " is missing"));
    return *entry;
}

std::span<const Yaml> Yaml::items() const {
    if (kind == Kind::Null || (kind == Kind::List && children.empty())) refuse("it needs at least one value");
    return kind == Kind::List ? std::span(children) : std::span(this, 1);
}

const std::string &Yaml::text() const {
    if (kind != Kind::Scalar) refuse("it must be a single value");
    return scalar;
}

int64_t Yaml::integer() const {
    const auto value = to_integer(text());
    if (!value) refuse("it must be a whole number in plain decimal digits, below 2^63");
    return *value;
}

bool Yaml::boolean() const {
    std::string word = text();
    for (char &letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (contains({"true", "yes", "on", "1"}, word)) return true;
    if (!contains({"false", "no", "off", "0"}, word)) refuse("it must be true or false");
    return false;
}

size_t Yaml::one_of(const Words &choices) const {
    const auto found = std::find(choices.begin(), choices.end(), scalar);
    if (found != choices.end()) return found - choices.begin();
    const std::string wanted = concat(choices.size() > 1 ? "one of " : "", join(choices, ", "));
    refuse(concat("it must be ", wanted, suggestion(scalar, choices)));
}

}  // namespace pooltune::internal
