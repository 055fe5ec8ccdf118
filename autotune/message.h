// Putting a user's own text into messages.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace pooltune::internal {

// A mistake in a file or an option, as opposed to a failure of the machine or of pooltune.
class BadInput : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// `text` itself if a terminal would only show it. Otherwise it is quoted, with escapes.
std::string printable(std::string_view text);
// The start of `text`, printable, for values that may be of any length.
std::string excerpt(std::string_view text);

// "; did you mean X?" for the choice nearest to `word`, or nothing if none is near.
std::string suggestion(std::string_view word, const std::vector<std::string_view> &choices);

}  // namespace pooltune::internal
