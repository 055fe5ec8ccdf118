#include "schedules/knobs.h"

#include <charconv>

#include "problem/text.h"

namespace pooltune::internal {
namespace {

constexpr int largest_number = 1 << 20;

// A number whose 0 is spelt `zero`, or is not allowed if that is empty.
int parse_number(std::string_view text, std::string_view zero) {
    if (!zero.empty() && text == zero) return 0;
    int value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && end == text.data() + text.size() && value >= 1 && value <= largest_number) return value;
    throw std::invalid_argument(concat(zero, zero.empty() ? "" : " or ", "a whole number from 1 to ", largest_number));
}

constexpr std::string_view whole = "all", off = "off", never;

template <int Schedule::*field, const std::string_view &zero>
constexpr Knob number(std::string_view name, std::string_view help) {
    return {name, help, [](const Schedule &s) { return s.*field == 0 ? std::string(zero) : concat(s.*field); },
            [](Schedule &s, std::string_view text) { s.*field = parse_number(text, zero); }};
}

template <auto field>
constexpr Knob choice(std::string_view knob, std::string_view help) {
    return {knob, help, [](const Schedule &s) { return std::string(name(s.*field)); },
            [](Schedule &s, std::string_view text) {
                const auto value = from_name<std::remove_reference_t<decltype(s.*field)>>(text);
                if (!value) throw std::invalid_argument(concat("one of ", join(names(s.*field), ", ")));
                s.*field = *value;
            }};
}

void set_vector_width(Schedule &schedule, std::string_view text) {
    constexpr std::array<std::string_view, 7> widths{"1", "2", "4", "8", "16", "32", "64"};
    if (std::ranges::find(widths, text) == widths.end())
        throw std::invalid_argument("4, 8 or 16, for narrow types also 32 or 64, or on a GPU any that fits 16 bytes");
    schedule.vector_width = parse_number(text, never);
}

constexpr std::array knobs{
    choice<&Schedule::algorithm>("algorithm", "how taps are arranged"),
    choice<&Schedule::lanes>("lanes", "what a vector's lanes run along"),
    Knob{"vector_width", "lanes in a vector", number<&Schedule::vector_width, never>("", "").read, set_vector_width},
    number<&Schedule::tile_width, whole>("tile_width", "windows in a tile along the innermost pooled axis"),
    number<&Schedule::tile_height, whole>("tile_height", "windows in a tile along the second pooled axis"),
    number<&Schedule::tile_depth, whole>("tile_depth", "windows in a tile along the third pooled axis"),
    number<&Schedule::channel_block, whole>("channel_block", "channels that go through an image together"),
    number<&Schedule::group, off>("group", "planes computed together"),
    number<&Schedule::unroll, off>("unroll",
                                   "vectors in each step of global pooling, or a GPU thread's windows in staged"),
    choice<&Schedule::sharing>("sharing", "whether overlapping windows share partial results"),
    choice<&Schedule::start>("start", "which axes are pooled first: across the lanes or along them"),
    choice<&Schedule::compare>("compare", "whether max compares floats or integer keys"),
    choice<&Schedule::borders>("borders", "whether border tiles get code of their own"),
    number<&Schedule::prefetch, off>("prefetch", "bytes to prefetch ahead of each load"),
    number<&Schedule::block_threads, never>("block_threads", "threads in a GPU's block"),
    number<&Schedule::team, never>("team", "GPU threads that share one result of a global reduction"),
    choice<&Schedule::exchange>("exchange", "whether a team joins through shared memory or warp shuffles"),
    choice<&Schedule::phases>("phases", "whether the cells of a stride share a GPU thread in backward"),
};

}  // namespace

void Knob::set(Schedule &schedule, std::string_view value) const {
    try {
        write(schedule, value);
    } catch (const std::invalid_argument &rule) {
        throw InvalidKnob(name, concat(name, " is '", value, "', but it must be ", rule.what()));
    }
}

std::span<const Knob> all_knobs() {
    return knobs;
}

const Knob &find_knob(std::string_view name) {
    std::vector<std::string_view> known;
    for (const Knob &knob : knobs) {
        if (knob.name == name) return knob;
        known.push_back(knob.name);
    }
    throw InvalidKnob(name, concat("'", name, "' is not a knob; the knobs are ", join(known, ", ")));
}

bool ValueOrder::operator()(std::string_view a, std::string_view b) const {
    const auto key = [](std::string_view value) {
        const bool is_number = !value.empty() && std::isdigit(value[0]) != 0;
        return std::pair(value == off ? 0 : is_number ? value.size() : SIZE_MAX, value);
    };
    return key(a) < key(b);
}

Settings settings(const Schedule &schedule) {
    Settings all;
    for (const Knob &knob : knobs) {
        const bool always =
            knob.name == "algorithm" || (knob.name == "lanes" && schedule.algorithm != Algorithm::General);
        if (always || knob.get(schedule) != knob.get({})) all.emplace_back(knob.name, knob.get(schedule));
    }
    return all;
}

std::string to_string(const Schedule &schedule) {
    std::vector<std::string> parts;
    for (const auto &[knob, value] : settings(schedule)) parts.push_back(concat(knob, "=", value));
    return join(parts, " ");
}

}  // namespace pooltune::internal
