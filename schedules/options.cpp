#include "schedules/options.h"

#include <numeric>
#include <set>

#include "problem/text.h"
#include "problem/varying.h"
#include "schedules/gpu/schedules.h"
#include "schedules/tiling.h"

namespace pooltune::internal {
namespace {

using Values = std::vector<std::string>;

// The narrowest that a schedule may have is 4.
int usual_width(const KernelSpec &spec) {
    return std::max(machine_lanes(spec), 4);
}

// For each wanted size, the smallest multiple of `unit` that covers `extent` in as few tiles, so that little overlaps.
Values even_sizes(int64_t extent, int64_t unit, std::initializer_list<int64_t> wanted) {
    std::set<int64_t> sizes;
    for (const int64_t units : wanted) sizes.insert(round_up(ceil_div(extent, ceil_div(extent, units * unit)), unit));
    Values values;
    for (const int64_t size : sizes) {
        if (size < extent) values.push_back(concat(size));
    }
    values.emplace_back("all");
    return values;
}

// No size divides every length, so these are round ones, and the largest that the smallest example allows.
Values varying_tile_sizes(const KernelSpec &spec, Algorithm algorithm, Lanes lanes, int axis) {
    const Window &w = spec.view.windows[axis];
    const bool stops = tiles_stop(spec, algorithm, lanes, axis);
    const int64_t most =
        std::min(stops ? spec.view.steps(axis, spec.pass) : least_steps(spec, axis), max_varying_tile(axis));
    std::vector<int64_t> wanted{1, 2, 3, 4, 7};
    if (axis == 0 && lanes == Lanes::Rows) {
        const int64_t vector = usual_width(spec);
        wanted = {vector / 2, vector, 2 * vector, 3 * vector, 4 * vector};
    } else if (algorithm == Algorithm::Staged || algorithm == Algorithm::Scatter) {
        wanted = {4, 8, 12, 16, 24, 32};
    } else if (axis == 2) {
        wanted = {1, 2, 4};
    } else if (w.kernel > 4 * w.stride || lanes == Lanes::Planes) {
        wanted = {1, 2, 4, 5, 7, 10, 16};
    }
    std::set<int64_t> sizes;
    for (const int64_t size : wanted) sizes.insert(std::min(size, most));
    Values values;
    for (const int64_t size : sizes) values.push_back(concat(size));
    return values;
}

Values tile_sizes(const KernelSpec &spec, Algorithm algorithm, Lanes lanes, int axis) {
    const Window &w = spec.view.windows[axis];
    const int64_t steps = spec.view.steps(axis, spec.pass);
    const bool in_scratch = algorithm == Algorithm::Staged || algorithm == Algorithm::Scatter;
    if (algorithm == Algorithm::Reduce && axis == 0 && lanes == Lanes::Rows) return even_sizes(steps, 1, {2, 4, 8, 16});
    if (algorithm == Algorithm::Reduce) return {even_sizes(steps, 1, {1}).front()};
    if (w.adaptive) return {"all"};
    if (!w.is_fixed()) return varying_tile_sizes(spec, algorithm, lanes, axis);
    if (axis == 0 && lanes == Lanes::Rows) {
        const int64_t whole_vectors = usual_width(spec) / std::gcd<int64_t>(usual_width(spec), spec.view.inner);
        if (doubles_in_scratch(spec, {.algorithm = algorithm, .lanes = lanes}))
            return even_sizes(steps, whole_vectors, {8, 32, 64, 128, 256});
        if (steps * spec.view.inner <= 64 && w.stride < 4) return {"all"};
        return even_sizes(steps, whole_vectors, {1, 2, 4, 8, 16});
    }
    if (algorithm == Algorithm::Scatter && w.kernel > 32 * w.stride)  // Each tile visits all windows that reach it.
        return even_sizes(steps, 1, {16, 64, 128, 256, 512});
    if (in_scratch && w.stride > 8) return even_sizes(steps, 1, {1, 2, 4, 8});
    if (in_scratch)
        return axis == 2 ? even_sizes(steps, 1, {2, 4, 8, 16}) : even_sizes(steps, 1, {4, 8, 16, 24, 32, 64});
    if (axis == 2) return even_sizes(steps, 1, {1, 2, 4});
    if (w.kernel > 4 * w.stride || lanes == Lanes::Planes) return even_sizes(steps, 1, {1, 2, 4, 5, 7, 10, 16, 24, 32});
    return even_sizes(steps, 1, {1, 2, 3, 4, 7});
}

Values channel_blocks(const KernelSpec &spec, Algorithm algorithm) {
    const int64_t inner = spec.view.inner;
    const int64_t line = line_elements(spec.view.dtype);
    const int64_t vector = inner < 2 * line ? usual_width(spec) : line;  // Blocks share no cache line.
    // Not halves: two cores that add into neighbouring cache lines can take three times as long, by where they lie.
    if (algorithm == Algorithm::Scatter) return even_sizes(inner, vector, {1, 2, 4});
    if (algorithm == Algorithm::Staged && spec.view.windows[0].stride > 8)
        return even_sizes(inner, vector, {2, 8, 16, 32, 64});
    if (algorithm == Algorithm::Staged) return even_sizes(inner, vector, {1, 2, 4, 8});
    if (algorithm == Algorithm::Reduce) return even_sizes(inner, vector, {1, 2, 4, 8, 16, 32, 128});
    return even_sizes(inner, vector, {4, 10, 32});
}

Values vector_widths(const KernelSpec &spec, Lanes lanes) {
    const int native = usual_width(spec);
    const int64_t length = spec.view.inner * (lanes == Lanes::Channels ? 1 : spec.view.windows[0].length);
    Values widths{concat(native)};
    // To use up a cache line sooner.
    for (int width = 2 * native; lanes == Lanes::Channels && width <= line_elements(spec.view.dtype); width *= 2)
        widths.push_back(concat(width));
    for (int width = native / 2; width >= 4; width /= 2) {
        if (length < std::max(4 * width, 16) || (width > 4 && width == native / 2)) widths.push_back(concat(width));
    }
    return widths;
}

}  // namespace

std::vector<Option> options(const KernelSpec &spec, Algorithm algorithm, Lanes lanes) {
    if (algorithm == Algorithm::General) return {};
    if (is_gpu(spec.target)) return gpu::options(spec, algorithm, lanes);
    const View &view = spec.view;
    std::vector<Option> all{{"vector_width", vector_widths(spec, lanes)}};
    if (lanes == Lanes::Channels) all.push_back({"channel_block", channel_blocks(spec, algorithm)});
    const bool reduces_globally = algorithm == Algorithm::Reduce && view.is_global();
    if (lanes != Lanes::Channels && (reduces_globally || algorithm == Algorithm::Scatter)) {
        all.push_back({"group", {"off", "2", "4", "8", "16"}});
    }
    all.push_back(
        {"prefetch", lanes == Lanes::Channels ? Values{"off", "256", "1024"} : Values{"off", "1024", "4096"}});
    if (algorithm == Algorithm::Reduce) all.push_back({"unroll", {"off", "3", "6", view.is_global() ? "12" : "16"}});
    if (reduces_globally) return all;

    constexpr std::array<std::string_view, max_rank> tiles{"tile_width", "tile_height", "tile_depth"};
    bool overlap = false;
    bool clipped = false;

    for (int axis = 0; axis < pooled_rank(view); axis++) {
        const Window &w = view.windows[axis];
        if (axis > 0 || lanes != Lanes::Planes) all.push_back({tiles[axis], tile_sizes(spec, algorithm, lanes, axis)});
        const bool pools_windows = !is_backward(spec.pass) || (view.op == Op::Avg && w.stride == 1);
        overlap = overlap || (pools_windows && axis >= static_cast<int>(lanes) && w.kernel > w.stride + 1 &&
                              w.dilation == 1 && !w.adaptive);
        clipped = clipped || w.is_clipped() || (is_backward(spec.pass) && w.kernel != w.stride);
    }
    if (algorithm != Algorithm::Separable && algorithm != Algorithm::Staged) return all;
    if (overlap) all.push_back({"sharing", {"none", "blocks"}});

    if (can_start_across(spec, algorithm, lanes)) all.push_back({"start", {"across", "along"}});
    if (clipped && algorithm == Algorithm::Separable) all.push_back({"borders", {"shared", "peeled"}});
    return all;
}

}  // namespace pooltune::internal
