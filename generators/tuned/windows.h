// What CPU and GPU forms both need to know of a view's windows.
#pragma once

#include <Halide.h>

#include <functional>
#include <map>

#include "generators/reducer.h"
#include "problem/view.h"

namespace pooltune::internal {

// The cell of an output's first tap.
Halide::Expr first_tap(const Window &window, const Halide::Expr &output);
// And of an adaptive one's last.
Halide::Expr last_tap(const Window &window, const Halide::Expr &output);
// For adaptive windows and those at stride 1, the outputs that read a cell form a window too.
Window transposed(const Window &window);

// A *share* stands for a count of taps in an average, and those of the axes multiply. It is the count's reciprocal,
// unless that is too inexact for integers in a large window.
Halide::Expr share_of(const View &view, const Halide::Expr &taps);
// That of the taps that count along `axis` for an output, or a harmless number if there is no such output. The share
// of a full window goes through `usually`.
Halide::Expr axis_share(const View &view, int axis, const Halide::Expr &output,
                        const std::function<Halide::Expr(const Halide::Expr &)> &usually = std::identity());
// A window's, from those of its axes. Undefined for a Divisor::Number, which needs none.
Halide::Expr window_share(const View &view, const std::function<Halide::Expr(int axis)> &of_axis);
// A sum or a gradient over its divisor.
Halide::Expr divide(const View &view, const Halide::Expr &value, const Halide::Expr &share = {});

// What a tap along `axis` counts in a position.
int64_t radix(const View &view, int axis);

// The tap along each axis that a saved position names, in 16 bits or more, which divide faster than 32.
std::array<Halide::Expr, max_rank> taps_of(const View &view, const Halide::Expr &position);

// Joins runs of cells so that overlapping windows share their parts: each is the end of one block of cells, and the
// start of the next.
class Spans {
public:
    Spans(Reducer reducer, const Window &window, std::function<Partial(int64_t cell)> read)
        : reducer_(reducer), window_(window), read_(std::move(read)) {}

    Partial operator()(int64_t first, int64_t last);

private:
    Reducer reducer_;
    Window window_;
    std::function<Partial(int64_t)> read_;
    std::map<std::pair<int64_t, int64_t>, Partial> known_;
};

}  // namespace pooltune::internal
