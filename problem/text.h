// String building for messages and keys. Streams are avoided: the host program's locale would change their digits.
#pragma once

#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <type_traits>

namespace pooltune::internal {

template <class T>
void append(std::string &text, const T &part) {
    if constexpr (std::is_arithmetic_v<T>) {
        std::array<char, 32> digits{};
        text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr);
    } else {
        text += part;
    }
}

template <class... Parts>
std::string concat(const Parts &...parts) {
    std::string text;
    (append(text, parts), ...);
    return text;
}

template <class Range>
std::string join(const Range &parts, std::string_view separator) {
    std::string text;
    bool first = true;
    for (const auto &part : parts) {
        if (!first) text += separator;
        append(text, part);
        first = false;
    }
    return text;
}

}  // namespace pooltune::internal
