#include "measure/varying_sizes.h"

#include <set>

#include "problem/varying.h"

namespace pooltune::internal {
namespace {

constexpr int64_t most_phases = 4;

bool is_valid(const Request &request, const std::vector<int64_t> &size) {
    try {
        resolve(at_size(request, size));
        return true;
    } catch (const InvalidProblem &) {
        return false;
    }
}

// The least lengths that have `steps` outputs, and `steps` strides of cells.
std::array<int64_t, 2> lengths_with(const Window &w, int64_t steps) {
    return {w.least_length - (w.least_outputs - steps) * w.stride, (steps - 1) * w.stride + 1};
}

}  // namespace

VaryingSizes sizes_to_verify(const Request &request) {
    const View view = make_view(resolve(request));
    VaryingSizes sizes;
    std::vector<Window> axes;
    for (int axis = max_rank - 1; axis >= 0; axis--) {
        const Window &w = view.windows[axis];
        if (w.is_fixed()) continue;
        axes.push_back(w);
        sizes.covering.push_back(std::min(w.least_length, std::ranges::max(lengths_with(w, max_varying_tile(axis)))));
    }
    if (!is_valid(request, sizes.covering)) sizes.covering = request.examples.front();

    for (size_t i = 0; i < axes.size(); i++) {
        std::set<int64_t> lengths{1, 2, axes[i].reach()};
        for (const int64_t steps : {1, 2, 3, 4, 7, 8, 16, 32, 48}) {
            for (const int64_t length : lengths_with(axes[i], steps)) lengths.insert({length, length + 1});
        }
        for (int64_t more = 1; more <= std::min(axes[i].stride + 1, most_phases); more++) {
            lengths.insert(sizes.covering[i] + more);
        }
        std::vector<int64_t> size = sizes.covering;
        for (const int64_t length : lengths) {
            size[i] = length;
            if (length > sizes.covering[i] + most_phases || !is_valid(request, size)) continue;
            (length < sizes.covering[i] ? sizes.smaller : sizes.larger).push_back(size);
        }
    }
    // Every axis ends in a shifted tile at once.
    std::vector<int64_t> odd = sizes.covering;
    for (size_t i = 0; i < axes.size(); i++) odd[i] = (odd[i] + axes[i].stride) | 1;
    if (is_valid(request, odd)) sizes.larger.push_back(odd);
    return sizes;
}

}  // namespace pooltune::internal
