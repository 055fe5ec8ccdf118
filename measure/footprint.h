// The reference's own window geometry.
#pragma once

#include "problem/problem.h"

namespace pooltune::internal {

struct Tap {
    int64_t offset;     // From the first element of the same batch entry and channel.
    uint32_t position;  // Row-major within the whole window, padding included.
};

// One output's window.
struct Footprint {
    std::vector<Tap> taps;  // Those inside the input, in row-major order.
    double divisor = 1;
};

// `output_cell` is row-major in a plane.
void trace(const Problem &problem, int64_t output_cell, Footprint &footprint);

// Where a cell lies in a tensor whose planes have `cells` each.
inline int64_t element_at(const Problem &problem, int64_t n, int64_t c, int64_t cell, int64_t cells) {
    return problem.layout == Layout::ChannelsLast ? (n * cells + cell) * problem.channels + c
                                                  : (n * problem.channels + c) * cells + cell;
}

// Calls visit(footprint, the input index that its offsets start from, the output index) for every output.
template <class Visit>
void for_each_output(const Problem &problem, Visit visit) {
    const int64_t inputs = product(problem.windows, &Window::length);
    const int64_t outputs = product(problem.windows, &Window::outputs);
    Footprint footprint;
    for (int64_t n = 0; n < problem.batch; n++) {
        for (int64_t cell = 0; cell < outputs; cell++) {
            trace(problem, cell, footprint);
            for (int64_t c = 0; c < problem.channels; c++) {
                visit(footprint, element_at(problem, n, c, 0, inputs), element_at(problem, n, c, cell, outputs));
            }
        }
    }
}

// Throws std::invalid_argument if no tap inside the input has that position.
const Tap &tap_at(const Footprint &footprint, uint32_t position);

}  // namespace pooltune::internal
