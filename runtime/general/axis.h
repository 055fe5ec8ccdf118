// The windows along one axis as a gather sees them. This is the only place that knows how windows are laid out.
#pragma once

#include <optional>

#include "runtime/general/block.h"

namespace pooltune::internal::general {

// This axis's factor in the weight of each output of an average. For integers, that is the divisor itself.
struct Weights {
    Window window;
    std::optional<Range> counted;  // The cells whose taps divide the weight, if any do.
    double scale = 1;
    bool divides = false;

    static Weights of(const View &view, int axis);
    // If so, one number stands for all of them.
    bool is_uniform() const { return !counted; }
    double at(int64_t output) const;
    void fill(Range outputs, double *table) const;
};

// What one result reads: `count` sources from `first` on, the first of them at `position`. The positions of a
// cell in adaptive windows follow no such rule.
struct Reach {
    int64_t first = 0, count = 0, position = 0;
};

// *Results* are outputs and *sources* are cells going forward, and the other way round going backward.
class Axis {
public:
    // One tap along this axis adds `radix` to a position.
    Axis(const Window &window, bool backward, int64_t radix = 0, const Weights &weights = {});

    const Window &window() const { return window_; }
    const Weights &weights() const { return weights_; }
    int64_t results() const { return backward_ ? window_.length : window_.outputs; }
    Range sources(Range results) const;
    int64_t most_sources(int64_t results) const;
    int64_t most_taps() const;
    double mean_taps() const;

    // Within these results, moving on by period() moves the taps on by shift() and changes nothing else.
    Range interior() const { return interior_; }
    // A part of that, where the same holds for any narrower windows that these are built from.
    Range deep_interior() const { return deep_interior_; }
    int64_t period() const { return backward_ ? window_.stride : 1; }
    int64_t shift() const { return backward_ ? 1 : window_.stride; }

    Reach reach(int64_t result) const;
    // From one tap to the next.
    int64_t source_step() const { return backward_ ? window_.dilation / common_ : window_.dilation; }
    int64_t position_step() const { return backward_ ? -window_.stride / common_ * radix_ : radix_; }

private:
    Reach reach_of_cell(int64_t cell) const;
    // Of adaptive windows. The windows that hold each cell are adaptive windows over the outputs.
    Window adaptive() const;

    Window window_;
    bool backward_;
    int64_t radix_;
    Weights weights_;
    Range interior_, deep_interior_;
    int64_t common_;   // The greatest common divisor of stride and dilation.
    int64_t inverse_;  // Of dilation / common_, modulo stride / common_.
};

}  // namespace pooltune::internal::general
