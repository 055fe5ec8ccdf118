#include "runtime/general/stage.h"

namespace pooltune::internal::general {
namespace {

constexpr int64_t max_weights_per_result = 8192;
constexpr double cycles_per_tap = 1.5;
constexpr double cycles_per_call = 300;
constexpr double cycles_per_entry = 4;

}  // namespace

Stage::Stage(const Axes &axes, Target target, Variant variant)
    : axes_(axes), routine_(variant.routine), code_(target, variant) {
    for (int a = 0; a < max_rank; a++) {
        taps_ *= axes[a].mean_taps();
        if (!weights_sources() || axes[a].most_sources(1) <= max_weights_per_result) continue;
        all_weights_[a].resize(axes[a].window().outputs);
        axes[a].weights().fill({0, axes[a].window().outputs}, all_weights_[a].data());
    }
}

bool Stage::weights_sources() const {
    return routine_ == Routine::Share || routine_ == Routine::PreciseShare;
}

Box Stage::sources(const Box &results) const {
    Box sources = results;
    for (int a = 0; a < max_rank; a++) sources[a + 1] = axes_[a].sources(results[a + 1]);
    return sources;
}

Extents Stage::most_sources(const Extents &results) const {
    Extents sources = results;
    for (int a = 0; a < max_rank; a++) sources[a + 1] = axes_[a].most_sources(results[a + 1]);
    return sources;
}

int64_t Stage::weights_in_scratch(int axis, const Extents &results) const {
    if (routine_ == Routine::Sum || routine_ == Routine::PreciseSum) return results[axis + 1];
    return weights_sources() && all_weights_[axis].empty() ? axes_[axis].most_sources(results[axis + 1]) : 0;
}

int64_t Stage::table_bytes(const Extents &results) const {
    int64_t bytes = 0;
    for (int a = 0; a < max_rank; a++) {
        bytes += results[a + 1] * int64_t{sizeof(Taps)} + weights_in_scratch(a, results) * int64_t{sizeof(float)};
    }
    return round_up(bytes, scratch_alignment);
}

double Stage::cycles(const Extents &results) const {
    const int64_t lanes = results[lane_dimension];
    const auto cells = static_cast<double>(volume(results) / lanes);
    const auto vectors = static_cast<double>(ceil_div(lanes, 16));
    const auto blocks = static_cast<double>(ceil_div(lanes, 64));
    // A block of lanes pays for the loops, and for each tap's latency, as if it had two more vectors.
    return cycles_per_call + cycles_per_entry * static_cast<double>(results[1] + results[2] + results[3]) +
           cells * (taps_ + result_overhead) * (vectors + 2 * blocks) * cycles_per_tap;
}

bool Stage::can_follow_rows(int64_t lanes) const {
    return lanes < 2 * min_lanes && axes_[0].window().stride == 1;
}

Tables Stage::fill_tables(const Box &results, std::byte *scratch) const {
    Tables tables;
    const Extents extents = extents_of(results);
    for (int a = 0; a < max_rank; a++) {
        const Axis &axis = axes_[a];
        const Range sources = axis.sources(results[a + 1]);
        auto *taps = reinterpret_cast<Taps *>(scratch);
        auto *weights = reinterpret_cast<float *>(taps + extents[a + 1]);
        const int64_t weight_count = weights_in_scratch(a, extents);
        scratch = reinterpret_cast<std::byte *>(weights + weight_count);

        axis.fill(results[a + 1], sources.begin, taps);
        if (weight_count > 0) axis.weights().fill(weights_sources() ? sources : results[a + 1], weights);
        tables.taps[a] = taps;
        tables.weights[a] = all_weights_[a].empty() ? weights : all_weights_[a].data() + sources.begin;
        tables.steps[a] = axis.step();
    }
    return tables;
}

void Stage::run(const Block &source, const Box &results, const Block &result, std::byte *scratch) const {
    if (volume(result.extent) == 0) return;
    const Tables tables = fill_tables(results, scratch);
    const int64_t lanes = result.extent[lane_dimension];
    const Range row = results[1];
    const Range interior = intersect(axes_[0].interior(), row);
    const bool contiguous = source.stride[1] == lanes && result.stride[1] == lanes;
    if (!contiguous || !can_follow_rows(lanes) || interior.size() < 2) return code_.gather(source, tables, result);

    // Interior results have the same taps, each one cell further on, so they are one result with many lanes.
    const auto gather = [&](Range columns, bool as_lanes) {
        if (columns.size() == 0) return;
        Block part = result.cropped(1, {columns.begin - row.begin, columns.end - row.begin});
        if (as_lanes) part.extent[lane_dimension] *= std::exchange(part.extent[1], 1);
        Tables moved = tables;
        moved.taps[0] += columns.begin - row.begin;
        if (!weights_sources()) moved.weights[0] += columns.begin - row.begin;
        code_.gather(source, moved, part);
    };
    gather(interior, true);
    gather({row.begin, interior.begin}, false);
    gather({interior.end, row.end}, false);
}

}  // namespace pooltune::internal::general
