#include "measure/reference_indices.h"

#include "measure/footprint.h"
#include "measure/patterns.h"

namespace pooltune::internal {
namespace {

// The planes that indices point into: max's x, or unpool's y.
class Planes {
public:
    explicit Planes(const Problem &problem) : kind_(problem.indices) {
        const auto extent = problem.op == Op::Max ? &Window::length : &Window::outputs;
        for (int axis = 0; axis < max_rank; axis++) extents_[axis] = problem.windows[axis].*extent;
    }

    int64_t cells() const { return extents_[0] * extents_[1] * extents_[2]; }

    // A cell is row-major.
    int64_t index_of(int64_t plane, int64_t cell) const {
        const auto &[w, h, d] = extents_;
        if (kind_ == Indices::TensorColumnMajor) cell = (cell % w * h + cell / w % h) * d + cell / w / h;
        return first_index(plane) + cell;
    }

    // Or -1.
    int64_t cell_of(int64_t plane, int64_t index) const {
        if (index < first_index(plane) || index >= first_index(plane) + cells()) return -1;
        const auto &[w, h, d] = extents_;
        const int64_t i = index - first_index(plane);
        return kind_ == Indices::TensorColumnMajor ? (i % d * h + i / d % h) * w + i / d / h : i;
    }

private:
    int64_t first_index(int64_t plane) const { return kind_ == Indices::Plane ? 0 : plane * cells(); }

    Indices kind_;
    std::array<int64_t, max_rank> extents_{};
};

// Calls visit(n, c, cell, element) for all of x, each plane in row-major order.
template <class Visit>
void for_each_input(const Problem &problem, Visit visit) {
    const int64_t cells = product(problem.windows, &Window::length);
    for (int64_t n = 0; n < problem.batch; n++) {
        for (int64_t c = 0; c < problem.channels; c++) {
            for (int64_t cell = 0; cell < cells; cell++) visit(n, c, cell, element_at(problem, n, c, cell, cells));
        }
    }
}

int64_t pooled_cell(const Problem &problem, int64_t cell, uint64_t bits) {
    int64_t target = 0;
    int64_t step = 1;
    for (const Window &w : problem.windows) {
        // Windows of the nearest whole stride, unless they would leave y.
        const int64_t i = cell % w.length, stride = (2 * w.outputs + w.length) / (2 * w.length);
        const bool strided = stride > 0 && (w.length - 1) * stride < w.outputs;
        const int64_t first = strided ? i * stride : i * w.outputs / w.length;
        const int64_t choices = std::clamp<int64_t>(w.outputs - first, 1, std::max<int64_t>(stride, 1));
        target += (first + static_cast<int64_t>(bits % choices)) * step;
        bits /= choices;
        cell /= w.length;
        step *= w.outputs;
    }
    return target;
}

}  // namespace

Expected reference_unpool(const Problem &problem, Pass pass, Bytes source, std::span<const int64_t> indices) {
    const Planes planes(problem);
    std::vector<int64_t> winners(problem.output_elements(), -1);
    for_each_input(problem, [&](int64_t n, int64_t c, int64_t /*cell*/, int64_t input) {
        const int64_t cell = planes.cell_of(n * problem.channels + c, indices[input]);
        if (cell >= 0) winners[element_at(problem, n, c, cell, planes.cells())] = input;
    });
    const bool back = is_backward(pass);
    const size_t width = element_bytes(problem.dtype);
    Expected result(problem.dtype, back ? problem.input_elements() : problem.output_elements());
    for (int64_t output = 0; output < std::ssize(winners); output++) {
        const int64_t input = winners[output];
        if (input < 0) continue;
        std::memcpy(&result.values[(back ? input : output) * width], &source[(back ? output : input) * width], width);
    }
    result.low = result.high = result.values;
    return result;
}

std::vector<int64_t> reference_indices(const Problem &problem, std::span<const uint32_t> positions) {
    const Planes planes(problem);
    const int64_t inner = problem.layout == Layout::ChannelsLast ? problem.channels : 1;
    std::vector<int64_t> indices(positions.size());
    for_each_output(problem, [&](const Footprint &footprint, int64_t input, int64_t output) {
        const int64_t plane = input / (inner * planes.cells()) * inner + input % inner;
        indices[output] = planes.index_of(plane, tap_at(footprint, positions[output]).offset / inner);
    });
    return indices;
}

std::vector<int64_t> random_indices(const Problem &problem, Scatter scatter, uint64_t seed) {
    const Planes planes(problem);
    std::vector<int64_t> indices(problem.input_elements());
    for_each_input(problem, [&](int64_t n, int64_t c, int64_t cell, int64_t input) {
        const uint64_t bits = random_bits(seed, input);
        const int64_t target = scatter == Scatter::Pooled ? pooled_cell(problem, cell, bits)
                               : scatter == Scatter::Anywhere
                                   ? static_cast<int64_t>(bits % planes.cells())
                                   : static_cast<int64_t>(bits % 4) * (planes.cells() - 1) / 3;
        indices[input] = planes.index_of(n * problem.channels + c, target);
    });
    return indices;
}

std::vector<std::byte> pack_indices(const Problem &problem, std::span<const int64_t> indices) {
    const size_t width = index_bytes(problem.index_type);
    std::vector<std::byte> packed(indices.size() * width);
    for (size_t i = 0; i < indices.size(); i++) std::memcpy(&packed[i * width], &indices[i], width);
    return packed;
}

}  // namespace pooltune::internal
