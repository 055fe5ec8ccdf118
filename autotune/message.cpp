#include "autotune/message.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

namespace pooltune::internal {
namespace {

constexpr size_t longest_excerpt = 80;

// Other frameworks' words, and ours for the same thing.
constexpr std::array<std::pair<std::string_view, std::string_view>, 14> synonyms{{{"pads", "padding"},
                                                                                  {"auto_pad", "padding"},
                                                                                  {"same_upper", "same"},
                                                                                  {"ksize", "kernel"},
                                                                                  {"pool_size", "kernel"},
                                                                                  {"count_include_pad", "divisor"},
                                                                                  {"exclusive", "divisor"},
                                                                                  {"data_format", "layout"},
                                                                                  {"nchw", "channels_first"},
                                                                                  {"ncdhw", "channels_first"},
                                                                                  {"nhwc", "channels_last"},
                                                                                  {"ndhwc", "channels_last"},
                                                                                  {"average", "avg"},
                                                                                  {"mean", "avg"}}};

// Levenshtein's, ignoring the case of `word`.
size_t edit_distance(std::string_view word, std::string_view choice) {
    std::vector<size_t> row(choice.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const unsigned char letter : word) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j < row.size(); j++) {
            const size_t replaced = diagonal + (std::tolower(letter) == choice[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
    const std::string escaped = fmt::format("{:?}", text);
    const auto harmless = std::count_if(text.begin(), text.end(), [](char c) { return c == '"' || c == '\\'; });
    return !text.empty() && escaped.size() == text.size() + harmless + 2 ? std::string(text) : escaped;
}

std::string excerpt(std::string_view text) {
    return printable(text.substr(0, longest_excerpt)) + (text.size() > longest_excerpt ? "..." : "");
}

std::string suggestion(std::string_view word, const std::vector<std::string_view> &choices) {
    word = word.substr(0, longest_excerpt);
    for (const auto &[theirs, ours] : synonyms) {
        if (edit_distance(word, theirs) == 0 && std::ranges::count(choices, ours) > 0) word = ours;
    }
    std::string_view nearest;
    size_t least = std::string_view::npos;
    for (const std::string_view choice : choices) {
        const size_t distance = edit_distance(word, choice);
        // Other frameworks' names are often ours with an ending, or the reverse: kernel_size, pad, ceil.
        const bool related = word.size() >= 3 && (word.starts_with(choice) || choice.starts_with(word));
        if ((related || distance <= (choice.size() + 1) / 2) && distance < least) {
            nearest = choice;
            least = distance;
        }
    }
    return nearest.empty() ? "" : fmt::format("; did you mean {}?", nearest);
}

}  // namespace pooltune::internal
