// Putting a user's own text into HTML.
#pragma once

#include "autotune/message.h"

namespace pooltune::internal {

// For an element's content or a quoted attribute.
inline std::string html_text(std::string_view text) {
    std::string html;
    for (const char letter : printable(text)) {
        const bool markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
        html += markup ? "&#" + std::to_string(letter) + ";" : std::string(1, letter);
    }
    return html;
}

}  // namespace pooltune::internal
