#include "measure/reference.h"

#include <bit>
#include <cmath>
#include <limits>

#include "measure/patterns.h"

namespace pooltune::internal {
namespace {

constexpr double sum_tolerance = 1e-5;  // Of the sum of magnitudes.
constexpr float smallest = std::numeric_limits<float>::denorm_min();

struct Tap {
    int64_t offset;     // From the first element of the same batch entry and channel.
    uint32_t position;  // Row-major within the whole window, padding included.
};

// One output's window.
struct Footprint {
    std::vector<Tap> taps;  // Those inside the input, in row-major order.
    double divisor = 1;
};

int64_t cell_of(const Window &w, int64_t output, int64_t tap) {
    return output * w.stride - w.pad_begin + tap * w.dilation;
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

void trace(const Problem &problem, int64_t output_cell, int64_t cell_step, Footprint &footprint) {
    const auto &[w, h, d] = problem.windows;
    const std::array output{output_cell % w.outputs, output_cell / w.outputs % h.outputs,
                            output_cell / w.outputs / h.outputs};
    footprint.taps.clear();
    for (int64_t k = 0; k < d.kernel; k++) {
        const int64_t z = cell_of(d, output[2], k);
        if (z < 0 || z >= d.length) continue;
        for (int64_t j = 0; j < h.kernel; j++) {
            const int64_t y = cell_of(h, output[1], j);
            if (y < 0 || y >= h.length) continue;
            for (int64_t i = 0; i < w.kernel; i++) {
                const int64_t x = cell_of(w, output[0], i);
                if (x < 0 || x >= w.length) continue;
                Tap &tap = footprint.taps.emplace_back();
                tap.offset = ((z * h.length + y) * w.length + x) * cell_step;
                tap.position = static_cast<uint32_t>((k * h.kernel + j) * w.kernel + i);
            }
        }
    }
    footprint.divisor = divisor_of(problem, output, footprint.taps.size());
}

// Calls visit(footprint, the input index that its offsets start from, the output index) for every output.
template <class Visit>
void for_each_output(const Problem &problem, Visit visit) {
    const bool last = problem.layout == Layout::ChannelsLast;
    const int64_t channels = problem.channels;
    const int64_t inputs = product(problem.windows, &Window::length);
    const int64_t outputs = product(problem.windows, &Window::outputs);
    const auto index = [&](int64_t n, int64_t c, int64_t cell, int64_t cells) {
        return last ? (n * cells + cell) * channels + c : (n * channels + c) * cells + cell;
    };
    Footprint footprint;
    for (int64_t n = 0; n < problem.batch; n++) {
        for (int64_t cell = 0; cell < outputs; cell++) {
            trace(problem, cell, last ? channels : 1, footprint);
            for (int64_t c = 0; c < channels; c++) visit(footprint, index(n, c, 0, inputs), index(n, c, cell, outputs));
        }
    }
}

// Below the normal range each rounding may lose a whole denormal, however small the terms.
float tolerance_of(double magnitudes, int64_t roundings) {
    if (magnitudes == 0) return smallest;
    return static_cast<float>(sum_tolerance * magnitudes + static_cast<double>(roundings + 1) * double{smallest});
}

Expected sized_for(int64_t elements) {
    return {std::vector<float>(elements), std::vector<float>(elements), {}};
}

Expected max_forward(const Problem &problem, std::span<const float> x) {
    Expected y = sized_for(problem.output_elements());
    y.positions.resize(y.values.size());
    for_each_output(problem, [&](const Footprint &footprint, int64_t input, int64_t output) {
        const Tap *winner = footprint.taps.data();
        float best = x[input + winner->offset];
        for (const Tap &tap : footprint.taps) {
            if (std::isnan(best)) break;
            const float value = x[input + tap.offset];
            if (!(value <= best)) {
                best = value;
                winner = &tap;
            }
        }
        const auto is_other_zero = [&](const Tap &tap) {
            return std::bit_cast<uint32_t>(x[input + tap.offset]) == std::bit_cast<uint32_t>(-best);
        };
        y.values[output] = best;
        y.tolerances[output] = best == 0 && std::ranges::any_of(footprint.taps, is_other_zero) ? smallest : 0;
        y.positions[output] = winner->position;
    });
    return y;
}

Expected avg_forward(const Problem &problem, std::span<const float> x) {
    Expected y = sized_for(problem.output_elements());
    for_each_output(problem, [&](const Footprint &footprint, int64_t input, int64_t output) {
        double sum = 0;
        double magnitudes = 0;
        for (const Tap &tap : footprint.taps) {
            sum += x[input + tap.offset];
            magnitudes += std::abs(x[input + tap.offset]);
        }
        y.values[output] = static_cast<float>(sum / footprint.divisor);
        y.tolerances[output] = tolerance_of(magnitudes / std::abs(footprint.divisor), problem.taps());
    });
    return y;
}

// Has no branches, so that a block of these becomes vector code.
bool is_right(float result, float value, float tolerance) {
    const int same_bits = std::bit_cast<uint32_t>(result) == std::bit_cast<uint32_t>(value);
    const int both_nan = int{std::isnan(result)} & int{std::isnan(value)};
    return (same_bits | both_nan | int{std::abs(result - value) < tolerance}) != 0;
}

}  // namespace

Expected reference_forward(const Problem &problem, std::span<const float> x) {
    return problem.op == Op::Max ? max_forward(problem, x) : avg_forward(problem, x);
}

Expected reference_backward(const Problem &problem, std::span<const float> dy, std::span<const uint32_t> positions) {
    struct Sum {
        double value = 0, magnitudes = 0;
    };
    std::vector<Sum> sums(problem.input_elements());
    const auto add = [&](int64_t input, double gradient) {
        sums[input].value += gradient;
        sums[input].magnitudes += std::abs(gradient);
    };
    for_each_output(problem, [&](const Footprint &footprint, int64_t input, int64_t output) {
        if (problem.op == Op::Max) {
            const auto winner = std::ranges::lower_bound(footprint.taps, positions[output], {}, &Tap::position);
            if (winner == footprint.taps.end() || winner->position != positions[output]) {
                throw std::invalid_argument("a position names no tap inside the input");
            }
            return add(input + winner->offset, dy[output]);
        }
        const double gradient = dy[output] / footprint.divisor;
        for (const Tap &tap : footprint.taps) add(input + tap.offset, gradient);
    });
    Expected dx = sized_for(problem.input_elements());
    const int64_t roundings =
        problem.op == Op::Max ? 0 : problem.taps();  // Adding denormals is exact; dividing is not.
    for (size_t i = 0; i < sums.size(); i++) {
        dx.values[i] = static_cast<float>(sums[i].value);
        dx.tolerances[i] = tolerance_of(sums[i].magnitudes, roundings);
    }
    return dx;
}

std::vector<uint32_t> random_positions(const Problem &problem, uint64_t seed) {
    std::vector<uint32_t> positions(problem.output_elements());
    for_each_output(problem, [&](const Footprint &footprint, int64_t /*input*/, int64_t output) {
        positions[output] = footprint.taps[random_bits(seed, output) % footprint.taps.size()].position;
    });
    return positions;
}

int64_t first_wrong(const Expected &expected, std::span<const float> results) {
    constexpr size_t block = 1024;
    const auto right = [&](size_t i) { return is_right(results[i], expected.values[i], expected.tolerances[i]); };
    for (size_t begin = 0; begin < results.size(); begin += block) {
        const size_t end = std::min(begin + block, results.size());
        int wrong = 0;
        for (size_t i = begin; i < end; i++) wrong |= int{!right(i)};
        for (size_t i = begin; wrong != 0 && i < end; i++) {
            if (!right(i)) return static_cast<int64_t>(i);
        }
    }
    return -1;
}

}  // namespace pooltune::internal
