#include "autotune/table.h"

#include <fmt/core.h>

#include <algorithm>

namespace pooltune::internal {
namespace {

// The cells that fmt takes `text` to fill, found from the padding that it adds.
size_t display_width(const std::string &text) {
    const size_t field = 2 * text.size();
    return field - (fmt::formatted_size("{:<{}}", text, field) - text.size());
}

}  // namespace

std::string format_table(const std::vector<Row> &rows, std::string_view alignment) {
    std::vector<size_t> widths(alignment.size());
    for (const Row &row : rows) {
        for (size_t i = 0; i < row.size(); i++) widths[i] = std::max(widths[i], display_width(row[i]));
    }
    std::string text;
    for (const Row &row : rows) {
        for (size_t i = 0; i < row.size(); i++) {
            text += fmt::format(fmt::runtime(alignment[i] == 'r' ? "{:>{}}  " : "{:<{}}  "), row[i], widths[i]);
        }
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n';
    }
    return text;
}

std::string format_time(double seconds) {
    if (seconds <= 0) return "-";
    if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
    if (seconds >= 1e-3) return fmt::format("{:.2f} ms", seconds * 1e3);
    return fmt::format("{:.{}f} us", seconds * 1e6, seconds >= 1e-5 ? 1 : 2);
}

std::string format_bandwidth(int64_t bytes, double seconds) {
    return seconds > 0 ? fmt::format("{:.1f}", static_cast<double>(bytes) / seconds / 1e9) : "-";
}

std::string format_ratio(double slower, double faster) {
    return slower > 0 && faster > 0 ? fmt::format("{:.2f}x", slower / faster) : "-";
}

std::string format_count(size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace pooltune::internal
