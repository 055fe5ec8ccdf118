#include "runtime/general/stage.h"

namespace pooltune::internal::general {
namespace {

constexpr int64_t max_weights_per_result = 8192;
constexpr double cycles_per_tap = 2;
constexpr double cycles_per_call = 200;
constexpr double cycles_per_listed_tap = 5;
constexpr double stepped_cost = 1.3;
constexpr int64_t min_column_taps = 8;

double border_share(const Axis &axis) {
    return 1 - static_cast<double>(axis.interior().size()) / static_cast<double>(axis.results());
}

// Whether windows run along one axis alone, and far enough that a gather would leave prefetchers behind.
bool has_long_columns(const Stage::Axes &axes) {
    const auto pools = [](const Axis &axis) { return axis.window().kernel > 1; };
    const auto is_long = [](const Axis &axis) { return axis.mean_taps() >= min_column_taps && axis.shift() > 1; };
    return std::ranges::count_if(axes, pools) == 1 && std::ranges::any_of(axes, is_long);
}

}  // namespace

Stage::Stage(const Axes &axes, const Work &work, const Code &code) : axes_(axes), code_(code) {
    if (Variant variant = code.variant(); axes[0].shift() == 2) {
        variant.step = 2;
        stepped_ = Code::find(work, variant);
    }
    if (Variant variant = code.variant();
        variant.walk == Walk::List && !work.is_backward() && work.view.inner >= long_cell && has_long_columns(axes)) {
        variant.walk = Walk::Column;
        columns_ = Code::find(work, variant);
    }
    for (int a = 0; a < max_rank; a++) {
        taps_ *= axes[a].mean_taps();
        if (!has_weight_table(a) || axes[a].most_sources(1) <= max_weights_per_result) continue;
        all_weights_[a].resize(axes[a].window().outputs);
        axes[a].weights().fill({0, axes[a].window().outputs}, all_weights_[a].data());
    }
}

// Cells that lie in the same windows differ only in their positions.
bool Stage::merges_neighbours() const {
    return is_gradient(code_.variant().routine) && code_.variant().routine != Routine::Route;
}

bool Stage::has_weight_table(int axis) const {
    return code_.variant().routine == Routine::Share && !axes_[axis].weights().is_uniform();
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
    return has_weight_table(axis) && all_weights_[axis].empty() ? axes_[axis].most_sources(results[axis + 1]) : 0;
}

int64_t Stage::table_bytes(const Extents &results) const {
    int64_t bytes = 0;
    for (int a = 0; a < max_rank; a++) {
        bytes += weights_in_scratch(a, results) * int64_t{sizeof(double)};
    }
    return round_up(bytes, scratch_alignment);
}

// Interior results have the same taps, each a little further on, so a row of them can be one result with many lanes.
const Code *Stage::code_along_rows(int64_t lanes, int64_t columns) const {
    if (columns < 2 || (lanes >= 2 * min_lanes && code_.needs_copies())) return nullptr;
    if (axes_[0].window().stride == 1) return &code_;
    return stepped_ && lanes == 1 && columns >= min_stepped_lanes ? &*stepped_ : nullptr;
}

double Stage::cycles(const Extents &results, bool in_rows) const {
    const auto vectors = [](int64_t lanes) {
        return static_cast<double>(lanes < 4 ? lanes : ceil_div(lanes, lanes < 8 ? 4 : lanes < 16 ? 8 : 16));
    };
    const int64_t lanes = results[lane_dimension];
    const auto columns = static_cast<double>(results[1]);
    double per_row = columns * vectors(lanes);
    const int64_t interior = std::min(axes_[0].interior().size(), results[1]);
    if (const Code *code = in_rows ? code_along_rows(lanes, interior) : nullptr) {
        per_row = per_row * border_share(axes_[0]) + vectors(lanes * interior) * (code == &code_ ? 1 : stepped_cost);
    }
    double calls = 1;
    for (int a = 0; a < max_rank; a++) {
        const auto extent = static_cast<double>(results[a + 1]);
        double runs = std::min(extent, static_cast<double>(axes_[a].period()) + extent * border_share(axes_[a]));
        if (merges_neighbours() && axes_[a].window().adaptive) {
            runs = std::min(runs, 2 * static_cast<double>(axes_[a].most_sources(results[a + 1])));
        }
        calls *= runs;
    }
    const auto rows = static_cast<double>(results[2] * results[3] * results[4]);
    return calls * (cycles_per_call + taps_ * cycles_per_listed_tap) +
           rows * per_row * (taps_ + result_overhead) * cycles_per_tap;
}

// The interior is one run for each phase of the period. Elsewhere a run is one result, or neighbours that read the
// very same sources, as cells of one wide window do in a gradient.
template <class Visit>
void Stage::for_each_run(int axis, Range results, int64_t longest_step, const Visit &visit) const {
    const Axis &windows = axes_[axis];
    const int64_t period = windows.period();
    Range interior = intersect(windows.interior(), results);
    const int64_t least_repeats = merges_neighbours() && period > 2 ? period : 1;
    if (interior.size() < least_repeats * period || std::max(period, windows.shift()) > longest_step)
        interior = {results.end, results.end};

    const auto visit_border = [&](Range border) {
        for (int64_t result = border.begin; result < border.end;) {
            Run run{result, 1, 1, 0, windows.reach(result)};
            for (result++; merges_neighbours() && result < border.end; result++, run.count++) {
                const Reach next = windows.reach(result);
                if (next.first != run.reach.first || next.count != run.reach.count) break;
            }
            visit(run);
        }
    };
    // The interior goes first: it sweeps the tile in order, and so brings in what the borders need.
    for (int64_t result = interior.begin; result < std::min(interior.begin + period, interior.end); result++) {
        visit(Run{result, ceil_div(interior.end - result, period), period, windows.shift(), windows.reach(result)});
    }
    visit_border({results.begin, interior.begin});
    visit_border({interior.end, results.end});
}

// The axes outside `axis` are already narrowed to one run each.
void Stage::gather(const Tile &tile, int axis, const Block &source, const Stencil &stencil, const Block &result) const {
    const int d = axis + 1;
    const Axis &windows = axes_[axis];
    const int64_t longest_step = max_extent / std::max({source.stride[d], result.stride[d], int64_t{1}});
    for_each_run(axis, tile.results[d], longest_step, [&](const Run &run) {
        const int64_t first = run.reach.count > 0 ? run.reach.first - tile.sources[d].begin : 0;
        Block from = source.moved(first * source.stride[d]);
        Block to = result.moved((run.first - tile.results[d].begin) * result.stride[d]);
        from.stride[d] *= run.source_step;
        to.stride[d] *= run.result_step;
        to.extent[d] = run.count;
        Stencil narrowed = stencil;
        narrowed.axes[axis] = {run.reach.count,         windows.source_step(),
                               source.stride[d],        run.reach.position,
                               windows.position_step(), has_weight_table(axis) ? tile.weights[axis] + first : nullptr};
        if (!has_weight_table(axis)) narrowed.weight *= windows.weights().at(run.first);
        if (axis > 0) return gather(tile, axis - 1, from, narrowed, to);

        const int64_t lanes = result.extent[lane_dimension];
        const bool in_rows = source.stride[d] == lanes && result.stride[d] == lanes && run.source_step > 0;
        const Code *along_rows = in_rows ? code_along_rows(lanes, run.count) : nullptr;
        if (along_rows != nullptr) to.extent[lane_dimension] *= std::exchange(to.extent[d], 1);
        // So can several rows, if nothing is left between them.
        for (int e = d + 1; e < dimensions && along_rows == &code_; e++) {
            const int64_t row = to.extent[lane_dimension];
            if (to.extent[e] > 1 && (from.stride[e] != row || to.stride[e] != row || row * to.extent[e] > max_extent))
                break;
            to.extent[lane_dimension] *= std::exchange(to.extent[e], 1);
        }
        const bool in_columns = columns_ && lanes >= 4 * column_lanes;
        const Code &code = in_columns ? *columns_ : along_rows != nullptr ? *along_rows : code_;
        if (tile.record != nullptr) return tile.record->push_back({&code, from, to, narrowed});
        code.gather(from, narrowed, to);
    });
}

std::vector<Stage::Call> Stage::record(const Block &source, const Box &results, const Block &result) const {
    std::vector<Call> calls;
    gather({sources(results), results, {}, &calls}, max_rank - 1, source, {}, result);
    return calls;
}

void Stage::Call::run(const Block &sources, const Block &results) const {
    const auto placed = [](Block block, const Block &tensor) {
        block.values = tensor.values + reinterpret_cast<intptr_t>(block.values);
        block.extras = tensor.extras + reinterpret_cast<intptr_t>(block.extras);
        return block;
    };
    code->gather(placed(source, sources), stencil, placed(result, results));
}

void Stage::run(const Block &source, const Box &results, const Block &result, std::byte *scratch) const {
    if (volume(result.extent) == 0) return;
    Tile tile{sources(results), results, {}, nullptr};
    auto *table = reinterpret_cast<double *>(scratch);
    for (int a = 0; a < max_rank; a++) {
        if (!has_weight_table(a)) continue;
        const Range outputs = tile.sources[a + 1];
        tile.weights[a] = all_weights_[a].empty() ? table : all_weights_[a].data() + outputs.begin;
        if (!all_weights_[a].empty()) continue;
        axes_[a].weights().fill(outputs, table);
        table += outputs.size();
    }
    gather(tile, max_rank - 1, source, {}, result);
}

}  // namespace pooltune::internal::general
