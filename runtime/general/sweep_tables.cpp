#include "runtime/general/sweep_tables.h"

#include <bit>

namespace pooltune::internal::general {
namespace {

constexpr int64_t max_steps = 4096;
constexpr int64_t max_lines = 8192;

// Fills the fields of one period.
void describe_period(const Axis &axis, const SweepVariant &variant, int64_t channels, int64_t period, int32_t *fields) {
    const int pitch = variant.table_lanes();
    const Window &w = axis.window();
    const auto weight = [&](int64_t output) {
        return std::bit_cast<int32_t>(static_cast<float>(axis.weights().at(output)));
    };
    const auto link = [&](int phase, int read) -> int32_t & { return fields[variant.link_field(phase, read) * pitch]; };
    const auto note = [&](int read) -> int32_t & { return fields[variant.note_field(read) * pitch]; };
    if (!variant.is_backward()) {
        const int64_t output = std::min(period, w.outputs - 1);
        const Reach reach = axis.reach(output);
        for (int read = 0; read < variant.reads; read++) {
            note(read) =
                static_cast<int32_t>(std::clamp<int64_t>(read, reach.position, reach.position + reach.count - 1));
            link(0, read) = note(read) == read ? -1 : 0;
        }
        if (variant.routine == Routine::Sum) note(0) = weight(output);
        return;
    }
    int64_t output = period + Reads::of(w, true).first;
    for (int read = 0; read < variant.reads; read++, output++) {
        const bool exists = output >= 0 && output < w.outputs;
        if (exists && variant.routine == Routine::Share) note(read) = weight(output);
        if (variant.across_channels) {
            fields[variant.source_field(read) * pitch] =
                static_cast<int32_t>((std::clamp<int64_t>(output, 0, w.outputs - 1) - period) * channels);
        }
        for (int phase = 0; phase < variant.stride; phase++) {
            const int64_t offset = period * w.stride + phase - w.cell(output, 0);
            const bool holds = exists && offset >= 0 && offset < w.reach();
            link(phase, read) = variant.routine == Routine::Share ? -int32_t{holds}
                                : holds                           ? static_cast<int32_t>(offset)
                                                                  : no_tap;
        }
    }
}

// Lines that have the same taps are of one kind: each phase of the interior, and each line outside it.
class Kinds {
public:
    explicit Kinds(const Axis &axis) : axis_(axis) {
        const Range interior = axis.interior();
        if (interior.size() > axis.period()) repeated_ = {interior.begin + axis.period(), interior.end};
    }

    int64_t count() const { return axis_.results() - repeated_.size(); }
    int64_t example(int64_t kind) const { return kind < repeated_.begin ? kind : kind + repeated_.size(); }

    std::vector<SweptLine> lines(int64_t source_pitch, int64_t list_pitch) const {
        std::vector<SweptLine> lines(axis_.results());
        for (int64_t kind = 0; kind < count(); kind++) {
            SweptLine line{static_cast<int32_t>(axis_.reach(example(kind)).first * source_pitch),
                           static_cast<int32_t>(kind * list_pitch)};
            lines[example(kind)] = line;
            if (kind >= repeated_.begin || kind < repeated_.begin - axis_.period()) continue;
            for (int64_t i = kind + axis_.period(); i < repeated_.end; i += axis_.period()) {
                line.source += static_cast<int32_t>(axis_.shift() * source_pitch);
                lines[i] = line;
            }
        }
        return lines;
    }

private:
    const Axis &axis_;
    Range repeated_;
};

}  // namespace

Reads Reads::of(const Window &w, bool backward) {
    if (!backward) return {-w.pad_begin, w.kernel};
    const int64_t first = ceil_div(w.pad_begin - w.reach() + 1, w.stride);
    return {first, ceil_div(w.pad_begin, w.stride) - first + 1};
}

std::optional<SweptColumns> SweptColumns::of(const Axis &axis, const SweepVariant &variant, int64_t channels) {
    const int width = variant.table_lanes();
    const int64_t step_results = int64_t{variant.periods()} * variant.phases();
    const int64_t steps = ceil_div(axis.results(), step_results);
    Range alike{ceil_div(axis.interior().begin, step_results), axis.interior().end / step_results};
    if (variant.across_channels) {
        // Even a read that is masked must not be moved on past the row's ends.
        const int64_t first = Reads::of(axis.window(), true).first;
        alike = intersect(alike, {-first, axis.window().outputs - first - variant.reads + 1});
    }
    const Range repeated{alike.begin + 1, alike.end};
    const int entry_words = variant.fields() * width;
    const int64_t words = (steps - repeated.size()) * entry_words;
    if (steps > max_steps || words > max_column_words) return std::nullopt;
    SweptColumns columns{std::vector<int32_t>(words), std::vector<int32_t>(steps)};
    int32_t entry = -entry_words;
    for (int64_t step = 0; step < steps; step++) {
        if (step < repeated.begin || step >= repeated.end) {
            entry += entry_words;
            for (int lane = 0; lane < width; lane++) {
                describe_period(axis, variant, channels, step * variant.periods() + variant.period_in(lane),
                                &columns.table[entry + lane]);
            }
        }
        columns.kinds[step] = entry;
    }
    return columns;
}

std::optional<SweptRows> SweptRows::of(const Stage::Axes &axes, const SweepVariant &variant, const Extents &sources) {
    const Axis &y = axes[1];
    const Axis &z = axes[2];
    const Kinds heights(y);
    const Kinds depths(z);
    const int64_t kinds = heights.count() * depths.count();
    if (y.results() * z.results() > max_lines || kinds * variant.rows > max_listed_rows) return std::nullopt;
    const int64_t row_pitch = sources[0] * sources[1];
    const int64_t slice_pitch = row_pitch * sources[2];
    const int list_words = variant.rows * words(sizeof(SweptRow));
    SweptRows rows;
    rows.lines = heights.lines(row_pitch, list_words);
    rows.lines.resize(y.results() * z.results());
    const std::vector<SweptLine> slices = depths.lines(slice_pitch, heights.count() * list_words);
    // The first slice holds the lines along the height alone, so it is done last.
    for (int64_t k = z.results() - 1; k >= 0; k--) {
        std::transform(rows.lines.begin(), rows.lines.begin() + y.results(), rows.lines.begin() + k * y.results(),
                       [slice = slices[k]](SweptLine line) {
                           return SweptLine{line.source + slice.source, line.list + slice.list};
                       });
    }
    rows.lists.reserve(kinds * variant.rows);
    for (int64_t kind = 0; kind < kinds; kind++) {
        const int64_t row = heights.example(kind % heights.count());
        const int64_t slice = depths.example(kind / heights.count());
        const Reach down = y.reach(row);
        const Reach back = z.reach(slice);
        SweptRow next{};
        for (int64_t k = 0; k < back.count; k++) {
            for (int64_t j = 0; j < down.count; j++) {
                const int64_t dy = j * y.source_step();
                const int64_t dz = k * z.source_step();
                const int64_t position = down.position + j * y.position_step() + back.position + k * z.position_step();
                const double weight = variant.is_backward()
                                          ? y.weights().at(down.first + dy) * z.weights().at(back.first + dz)
                                          : y.weights().at(row) * z.weights().at(slice);
                next = {static_cast<int32_t>(dy * row_pitch + dz * slice_pitch), static_cast<int32_t>(position),
                        static_cast<float>(weight), -1};
                rows.lists.push_back(next);
            }
        }
        rows.lists.resize((kind + 1) * variant.rows, {next.offset, no_tap, 0, 0});
    }
    return rows;
}

}  // namespace pooltune::internal::general
