#include "problem/text.h"
#include "schedules/gpu/schedules.h"
#include "schedules/gpu/tiles.h"

namespace pooltune::internal::gpu {
namespace {

using Values = std::vector<std::string>;

// Those of `wanted` that cut `extent` at all, and the whole of it if that is at most `whole`.
Values cuts(int64_t extent, std::initializer_list<int64_t> wanted, int64_t whole) {
    Values values;
    for (const int64_t size : wanted) {
        if (size < extent) values.push_back(concat(size));
    }
    if (extent <= whole) values.emplace_back("all");
    return values;
}

// Each thread of a team should have something to load.
Values teams(const View &view) {
    Values values;
    for (int team = 1; team <= std::min<int64_t>(max_block_threads, view.windows[0].length); team *= 2)
        values.push_back(concat(team));
    return values;
}

void add_sliding(std::vector<Option> &all, const KernelSpec &spec, Algorithm algorithm, Lanes lanes) {
    const View &view = spec.view;
    const auto steps = [&](int axis) { return view.steps(axis, spec.pass); };
    const bool rows = lanes == Lanes::Rows;
    const int rank = pooled_rank(view);
    if (algorithm == Algorithm::Separable) {
        const bool sixteen = rows && is_integer(view.dtype);
        all.push_back({"tile_width", sixteen ? cuts(steps(0), {1, 2, 4, 8, 16}, 16) : cuts(steps(0), {1, 2, 4, 8}, 8)});
        if (rank > 1) all.push_back({"tile_height", cuts(steps(1), {1, 2, 3, 4, 5, 7}, 8)});
        if (rank > 2) all.push_back({"tile_depth", cuts(steps(2), {1, 2, 4}, 4)});
        if (is_backward(spec.pass) && view.windows[0].stride > 1) all.push_back({"phases", {"together", "apart"}});
    } else {
        all.push_back({"tile_width", rows ? cuts(steps(0), {64}, 160) : cuts(steps(0), {4, 8, 16}, 32)});
        all.push_back({"tile_height", cuts(steps(1), {8, 16, 32}, 64)});
        if (rank > 2) all.push_back({"tile_depth", cuts(steps(2), {2, 4}, 8)});
        if (!rows) all.push_back({"channel_block", cuts(view.inner, {8, 16, 32}, 32)});
        if (rows && view.item_results(spec.pass) <= 2048) all.push_back({"group", {"off", "2", "4", "8", "16"}});
        all.push_back({"unroll", {"off", "2", "4", "5", "7", "10"}});
    }
    const bool overlap = std::ranges::any_of(view.windows, [](const Window &w) { return w.kernel >= 3 * w.stride; });
    if (has_slow_max(spec) && overlap) all.push_back({"compare", {"floats", "keys"}});
}

}  // namespace

std::vector<Option> options(const KernelSpec &spec, Algorithm algorithm, Lanes lanes) {
    std::vector<Option> all{{"vector_width", {}}};
    for (int width = 1; width * element_bytes(spec.view.dtype) <= widest_access_bytes; width *= 2)
        all[0].values.push_back(concat(width));
    if (algorithm == Algorithm::Reduce) {
        all.push_back({"block_threads", {"64", "128", "256", "512", "1024"}});
        all.push_back({"team", teams(spec.view)});
        all.push_back({"unroll", {"off", "2", "4", "7", "8"}});
        if (spec.target == Target::Cuda) all.push_back({"exchange", {"shared", "warp"}});
    } else {
        all.push_back({"block_threads", {"64", "128", "256"}});
    }
    // Many OpenCL devices allow no more than 256.
    if (spec.target == Target::OpenCl) all[1].values.resize(3);
    if (algorithm == Algorithm::Broadcast) all.push_back({"unroll", {"off", "2", "4", "8"}});
    if (!spec.view.is_global()) add_sliding(all, spec, algorithm, lanes);
    return all;
}

}  // namespace pooltune::internal::gpu
