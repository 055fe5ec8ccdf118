// Layers with `any` in their shape: the sizes that they stand for, and the problems that their kernels can run.
#pragma once

#include "problem/view.h"

namespace pooltune::internal {

constexpr size_t max_examples = 8;

// The most steps that a tile may have along a varying axis of a view. Sizes below one tile run the general kernel.
constexpr int64_t max_varying_tile(int axis) {
    return axis == 0 ? 64 : 32;
}

// The fixed layer with `lengths` in place of each `any`.
Request at_size(Request request, const std::vector<int64_t> &lengths);
// One fixed layer for each example, or just `request` if it is fixed.
std::vector<Request> at_examples(const Request &request);

// What resolve() gives if there are examples: the largest of them, with the axes that vary marked.
Problem resolve_varying(const Request &request);

// How each of a problem's axes varies.
using Variation = std::array<Varies, max_rank>;
Variation variation(const Problem &problem);

// The ways to see a fixed problem as one size of a layer that varies so. Their windows keep its own numbers.
std::vector<View> varying_views(Problem problem, const Variation &variation);

}  // namespace pooltune::internal
