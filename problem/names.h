// How enumerators are spelt in configs, result files and messages.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace pooltune::internal {

// An enum opts in with a constexpr overload `names(Enum)` that returns its spellings in declaration order.
template <class Enum>
concept Named = requires(Enum value) {
    names(value);
};

template <Named Enum>
constexpr std::string_view name(Enum value) {
    return names(value)[static_cast<size_t>(value)];
}

template <Named Enum>
constexpr std::optional<Enum> from_name(std::string_view text) {
    const auto all = names(Enum{});
    for (size_t i = 0; i < all.size(); i++) {
        if (all[i] == text) return static_cast<Enum>(i);
    }
    return std::nullopt;
}

}  // namespace pooltune::internal
