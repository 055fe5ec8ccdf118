#include "measure/footprint.h"

namespace pooltune::internal {
namespace {

int64_t cell_of(const Window &w, int64_t output, int64_t tap) {
    return w.adaptive ? output * w.length / w.outputs + tap : output * w.stride - w.pad_begin + tap * w.dilation;
}

bool is_read(const Window &w, int64_t output, int64_t cell) {
    return cell >= 0 && cell < w.length && (!w.adaptive || cell * w.outputs < (output + 1) * w.length);
}

double divisor_of(const Problem &problem, const std::array<int64_t, max_rank> &output, size_t valid_taps) {
    if (problem.divisor == Divisor::Number) return problem.divisor_number;
    if (problem.divisor == Divisor::Valid) return static_cast<double>(valid_taps);
    if (problem.divisor != Divisor::Padded) return static_cast<double>(problem.taps());
    double divisor = 1;
    for (int axis = 0; axis < max_rank; axis++) {
        const Window &w = problem.windows[axis];
        int64_t counted = 0;
        while (counted < w.kernel && cell_of(w, output[axis], counted) < w.length + w.pad_end) counted++;
        divisor *= static_cast<double>(counted);
    }
    return divisor;
}

}  // namespace

void trace(const Problem &problem, int64_t output_cell, Footprint &footprint) {
    const auto &[w, h, d] = problem.windows;
    const std::array output{output_cell % w.outputs, output_cell / w.outputs % h.outputs,
                            output_cell / w.outputs / h.outputs};
    const int64_t cell_step = problem.layout == Layout::ChannelsLast ? problem.channels : 1;
    footprint.taps.clear();
    for (int64_t k = 0; k < d.kernel; k++) {
        const int64_t z = cell_of(d, output[2], k);
        if (!is_read(d, output[2], z)) continue;
        for (int64_t j = 0; j < h.kernel; j++) {
            const int64_t y = cell_of(h, output[1], j);
            if (!is_read(h, output[1], y)) continue;
            for (int64_t i = 0; i < w.kernel; i++) {
                const int64_t x = cell_of(w, output[0], i);
                if (!is_read(w, output[0], x)) continue;
                Tap &tap = footprint.taps.emplace_back();
                tap.offset = ((z * h.length + y) * w.length + x) * cell_step;
                tap.position = static_cast<uint32_t>((k * h.kernel + j) * w.kernel + i);
            }
        }
    }
    footprint.divisor = divisor_of(problem, output, footprint.taps.size());
}

const Tap &tap_at(const Footprint &footprint, uint32_t position) {
    const auto tap = std::ranges::lower_bound(footprint.taps, position, {}, &Tap::position);
    if (tap != footprint.taps.end() && tap->position == position) return *tap;
    throw std::invalid_argument("a position names no tap inside the input");
}

}  // namespace pooltune::internal
